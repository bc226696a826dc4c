#pragma once

#include <string>
#include <vector>

// What each program's and subcommand's --help says, in a common form.

namespace rollcall::manual {

struct Entry {
    std::string group;
    std::vector<std::string> names;    ///< `-o` and `--output`, or `FILE` for a positional argument
    std::string value;                 ///< empty for a switch or a positional
    std::string help;                  ///< on one line
    std::vector<std::string> choices;  ///< of the value, where they are known

    bool is_positional() const { return !names.front().starts_with('-'); }
};

struct Topic {
    std::string command;  ///< `allreduce_test`, or `rollcall run`
    std::string summary;
    std::string arguments;       ///< `[OPTIONS] [FILE]`
    std::vector<Entry> entries;  ///< sorted by group
    std::string footer;
};

struct Manual {
    std::vector<Topic> collectives;  ///< the program that reads the most variables comes first
    std::vector<Topic> diagnostics;
    std::vector<Topic> tool;  ///< `rollcall`, then its subcommands

    std::vector<Topic> topics() const;
};

Manual read_manual();

/// In roff.
std::string man_page(const Topic& topic, const Manual& manual);
/// `rollcall-run`.
std::string man_name(const Topic& topic);
std::string bash_completion(const Manual& manual);
/// In Markdown.
std::string option_reference(const Manual& manual);

}  // namespace rollcall::manual
