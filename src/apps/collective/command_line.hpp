#pragma once

#include "collective/options.hpp"

namespace rollcall {

/// A collective's program: `allreduce_test`, or `all_reduce_perf`, which has nccl-tests' defaults.
struct Program {
    const Collective* collective = nullptr;
    std::string name;

    bool is_like_nccl_tests() const { return !name.ends_with("_test"); }
};

/// How a program was started, and what that asks for.
struct Invocation {
    Program program;
    std::vector<std::string> words;
    Environment environment;

    TestOptions options;
    Launch launch;
    std::string help;     ///< to print instead of running, for `--help` and `--version`
    std::string refusal;  ///< what is wrong with the arguments; empty when nothing is
};

/// A bad argument is returned rather than thrown, so that the job can meet and report it once.
Invocation read_command_line(Program program, std::vector<std::string> words, Environment environment);

}  // namespace rollcall
