#pragma once

#include "core/command_words.hpp"
#include "system/child.hpp"

// The few flags of a test that `rollcall` must understand in order to launch it.

namespace rollcall {

/// A file on the calling host that a flag names. The test is given one in the job's folder instead.
struct TransferredFile {
    enum class Kind { input, csv, numbered, bad_hosts, good_hosts };

    Kind kind;
    std::string flag;
    std::string name;  ///< in the job's folder
    std::string path;

    bool operator==(const TransferredFile&) const = default;
};

/// Removes the flags that name such files, and returns the files.
std::vector<TransferredFile> take_transferred_files(Argv& flags);

/// Redacts secrets in `--tag` values, because other users can read command lines. Other flags are not changed.
Argv redacted_tags(Argv argv);

}  // namespace rollcall
