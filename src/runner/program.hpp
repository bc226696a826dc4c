#pragma once

#include <functional>
#include <memory>

#include "runner/flags.hpp"

namespace rollcall {

class RunContext;

/// What a test does with its job. After a failure it is never destroyed, since tearing NCCL down can block. So it keeps
/// its back ends as members, and not on the stack.
class Test {
public:
    virtual ~Test() = default;

    /// In the lead only, before the roll is taken. Throws UsageError.
    virtual void read_files() {}
    /// In every process, once the roll is taken, even if the roster cannot run. No GPU is open yet, and there is no
    /// communicator. A UsageError must be thrown in all processes alike.
    virtual void run() = 0;
};

/// All that tells one test's program from another.
struct Program {
    std::string test;  ///< `allreduce`
    std::string name;  ///< `allreduce_test`, or `all_reduce_perf`
    std::string summary;
    std::string epilogue;     ///< of `--help`: the variables and examples
    std::vector<Flag> flags;  ///< in the order of `--help`
    std::vector<Variable> variables;
    TestOptions defaults;
    /// Once every flag is read, for the program's own options. Throws UsageError.
    void (*validate)(TestOptions& options) = [](TestOptions&) {};
    std::function<std::unique_ptr<Test>(RunContext&)> make_test;
    /// In whichever process stores the run, just before it does, however the run has ended. `last_findings` ended it
    /// early, and are in the record already. What it throws becomes a finding.
    void (*before_store)(const TestOptions&, RunRecord&, const std::vector<Finding>& last_findings) = nullptr;
    /// Whether the other hosts get ranks when some cannot use their GPUs.
    bool survives_broken_hosts = false;
    /// How many times `--timeout` such a program waits for a host to list its GPUs.
    double gpu_survey_timeouts = 1;
};

}  // namespace rollcall
