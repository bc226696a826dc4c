#pragma once

#include <functional>
#include <string>
#include <vector>

#include "job_logs/steps/job_steps.hpp"

// Writes a made-up job's calls as each source records them.

namespace rollcall::testing {

struct MadeCall {
    std::string name;  ///< as a workload has it, or `recv`
    std::vector<int> members;
    std::int64_t count = 0;  ///< of the larger buffer
    std::string type = "Float";
    std::string description = "undefined";
    int peer = -1;                     ///< a rank in the job
    std::vector<std::int64_t> splits;  ///< of an uneven alltoall
    bool overlaps = false;
};

using MadeCalls = std::vector<MadeCall>;

MadeCalls operator+(MadeCalls first, const MadeCalls& second);
MadeCalls operator*(int times, const MadeCalls& calls);

/// The `size` ranks, `stride` apart, among which `rank` is.
std::vector<int> group_along(int rank, int stride, int size);

/// The buffer has lost the first `lost` calls.
job_logs::RankDump made_dump(int rank, int ranks, const MadeCalls& calls, std::size_t lost = 0);
/// With a ProfilerStep for every `step_calls` calls, unless that is 0.
std::string made_trace(int rank, int ranks, const MadeCalls& calls, std::size_t step_calls = 0);
std::string made_log(int rank, int ranks, const MadeCalls& calls);

void add_trace(job_logs::JobSteps& steps, const std::string& trace);
void add_log(job_logs::JobSteps& steps, const std::string& log);

/// The workload's file without its comments and its name, or else `refused: ` and the message.
std::string step_text(const job_logs::JobSteps& steps);
std::string comments_text(const job_logs::JobSteps& steps);

}  // namespace rollcall::testing
