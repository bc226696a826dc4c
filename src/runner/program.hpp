#pragma once

#include <functional>
#include <memory>

#include "runner/flags.hpp"

namespace rollcall {

class RunContext;

/// The work of one test program. After a failure the object is never destroyed, because destroying an NCCL communicator
/// can block. For that reason it must keep its communicators in members, and not on the stack.
class Test {
public:
    virtual ~Test() = default;

    /// Called in process 0 only, before the ranks are assigned. Throws UsageError.
    virtual void read_files() {}
    /// Called in every process after the ranks are assigned, even if the assignment has errors. No GPU is open yet. If
    /// it throws UsageError, it must do so in every process.
    virtual void run() = 0;
};

/// The description of a test program: its name, its flags, and how to make its Test.
struct Program {
    std::string test;  ///< `allreduce`
    std::string name;  ///< `allreduce_test`, or `all_reduce_perf`
    std::string summary;
    std::string epilogue;     ///< the end of `--help`: variables and examples
    std::vector<Flag> flags;  ///< in the order of `--help`
    std::vector<Variable> variables;
    TestOptions defaults;
    /// Validates the program's own options once every flag is read. Throws UsageError.
    void (*validate)(TestOptions& options) = [](TestOptions&) {};
    std::function<std::unique_ptr<Test>(RunContext&)> make_test;
    /// Called just before the run is stored, in the process that stores it, however the run ended. `last_findings` are
    /// those that ended it early, and are already in the record. An exception from it becomes a finding.
    void (*before_store)(const TestOptions&, RunRecord&, const std::vector<Finding>& last_findings) = nullptr;
    /// Whether the test still runs on the other hosts when some hosts cannot use their GPUs.
    bool survives_broken_hosts = false;
    /// How many times `--timeout` such a program waits for a host to list its GPUs.
    double gpu_survey_timeouts = 1;
    /// For a program that starts copies of itself: a copy whose only argument is `worker_flag` calls `run_worker`.
    std::string_view worker_flag;
    int (*run_worker)() = nullptr;
};

}  // namespace rollcall
