#pragma once

#include <istream>
#include <memory>
#include <string>
#include <string_view>

#include "job_logs/dumps/rank_dump.hpp"
#include "workload/workload.hpp"

// From the calls that a training job recorded to its repeating step.

namespace rollcall::job_logs {

/// Whether a file that begins with `start` is a trace of PyTorch's profiler. The first 4 KiB are enough.
bool is_kineto_trace(std::string_view start);

/// Gathers the calls and the communicators in one file of NCCL's log, which may hold many processes.
class LoggedCalls {
public:
    LoggedCalls();
    ~LoggedCalls();

    /// Takes any line of the file, and ignores those that it does not need.
    void take(std::string_view line);

private:
    friend class JobSteps;
    struct State;
    std::unique_ptr<State> state_;
};

/// Several threads may add files at once, in any order. Ranks that made the same calls share their memory.
class JobSteps {
public:
    JobSteps();
    ~JobSteps();

    void add(const RankDump& dump);
    /// Call it after the file's last line. It leaves `calls` empty.
    void add(LoggedCalls& calls);
    /// Reads a whole trace from its first byte. Throws UsageError, naming `file`, if the trace is of no use.
    void add_kineto_trace(std::istream& bytes, const std::string& file);

    /// The step, which the planner accepts for the job's number of ranks. Its comments say which source was used and
    /// what was assumed. Throws UsageError, saying why the files show no step and what to record.
    workload::Workload workload(const std::string& name) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace rollcall::job_logs
