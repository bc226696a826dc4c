#pragma once

#include "system/child.hpp"

// The few of a test's own flags that whoever launches it must understand.

namespace rollcall {

/// Removes the flags among `names`, however each is spelt (`--csv x`, `--csv=x`, `-J x`, `-Jx`), and returns their
/// values. Throws UsageError.
Argv take_flags(Argv& flags, const Argv& names);

/// The last one's, which is what counts.
std::optional<std::string> flag_value(Argv flags, const Argv& names);

/// A file on the calling host that a flag names. The test is given one in the job's folder instead.
struct TransferredFile {
    enum class Kind { input, csv, numbered, bad_hosts, good_hosts };

    Kind kind;
    std::string flag;
    std::string name;  ///< in the job's folder
    std::string path;

    bool operator==(const TransferredFile&) const = default;
};

/// Removes their flags.
std::vector<TransferredFile> take_transferred_files(Argv& flags);

/// A test's words, as they may stand on other hosts' command lines. Its other flags must reach it as they are.
Argv redacted_tags(Argv words);

}  // namespace rollcall
