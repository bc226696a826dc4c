#pragma once

#include "runner/program.hpp"

namespace rollcall {

/// A program's command line and environment, and the options and launcher that were read from them.
struct Invocation {
    Program program;
    std::vector<std::string> argv;
    Environment environment;

    TestOptions options;
    Launch launch;
    std::string help;         ///< to print instead of running, for `--help` and `--version`
    std::string usage_error;  ///< what is wrong with the arguments; empty when nothing is
};

/// What `--help` ends with.
std::string footer_of(const Program& program);

/// A bad argument is returned in `usage_error` and not thrown, so that the processes can connect and report it once.
Invocation read_command_line(const Program& program, std::vector<std::string> argv, Environment environment);

}  // namespace rollcall
