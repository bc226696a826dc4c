#pragma once

#include <functional>
#include <string>
#include <vector>

#include "system/console.hpp"

// A subcommand as plain data, so that only one file includes CLI11, which is slow to compile.

namespace rollcall {

struct Argument {
    std::string names;  ///< `-o,--output`, or `FILE` for a positional argument
    std::string value;  ///< what --help calls the value; empty for a switch or a positional
    std::string help;
    /// Called for each value given. Throws UsageError, to which its caller adds the argument's name.
    std::function<void(const std::string&)> take;
    bool is_required = false;
    bool may_repeat = false;
};

struct Command {
    std::string name;
    std::string summary;
    std::vector<Argument> arguments;
    std::string footer;
    /// Called once the arguments are taken. Returns the exit code. Throws UsageError or Failure.
    std::function<int()> run;
    /// Called for each word after `--`, where those are not the command's own arguments.
    std::function<void(const std::string&)> take_rest;
    bool is_listed = true;  ///< in --help
};

// The first and last part of `rollcall --help`.
constexpr const char* tool_summary = "Rollcall's tool for the login node. It needs neither MPI nor a GPU.";
constexpr const char* tool_footer =
    "Examples:\n"
    "  rollcall run allreduce --hosts a,b  run a test on two hosts\n"
    "  rollcall list                       list the tests\n"
    "  rollcall show                       list the runs in results.h5\n"
    "  rollcall show --run last            print the latest run\n"
    "  rollcall report -o report.html      write an HTML report of all runs\n"
    "  rollcall compare old.h5 new.h5      see what got slower, and what changed";

std::vector<Command> all_commands();

/// The optional `FILE` that names a results file. It sets `file` to the default at once.
Argument results_file_argument(std::string& file);

/// `--format PLAIN|json`, where the first is the default.
Argument json_or_argument(const std::string& plain, bool& as_json);

}  // namespace rollcall
