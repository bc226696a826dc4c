#pragma once

#include "core/command_words.hpp"
#include "system/child.hpp"

// The few flags of a test that `rollcall` must understand in order to launch it.

namespace rollcall {

/// A file on the calling host that a flag names. The test is given one in the job's folder instead.
struct TransferredFile {
    enum class Kind { input, csv, numbered, bad_hosts, good_hosts, tuning };

    Kind kind;
    std::string flag;
    std::string name;  ///< in the job's folder
    std::string path;

    bool operator==(const TransferredFile&) const = default;
};

/// Removes the flags that name such files, and returns the files.
std::vector<TransferredFile> take_transferred_files(Argv& flags);

/// Whether `word` ends as the name of a YAML file does, plain or gzipped.
bool has_yaml_ending(std::string_view word);

/// Gives replay_test's file, if it is the first word or the only word that looks like one, as the value of
/// `--workload`.
void name_workload_by_flag(Argv& flags);

/// Redacts secrets in `--tag` values, because other users can read command lines. Other flags are not changed.
Argv redacted_tags(Argv argv);

}  // namespace rollcall
