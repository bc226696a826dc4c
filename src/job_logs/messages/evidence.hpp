#pragma once

#include "job_logs/messages/rank_places.hpp"

namespace rollcall::job_logs {

struct GatheredEvidence {
    LogEvidence evidence;
    /// From long before or after the job's failure, or from a host that is not the job's. They must blame nobody.
    std::vector<KernelGpuError> unrelated_gpu_errors;
};

/// Begins the advice from the table of causes with a capital letter, unless it begins with a name such as a program's.
std::string as_advice(std::string_view text);

/// Compares the messages of all files, and keeps those that can have caused the failure. `last_call_time` is when the
/// last call in any dump was made.
GatheredEvidence gather_evidence(const JobMessages& messages, const RankPlaces& places,
                                 std::optional<LogTime> last_call_time);

}  // namespace rollcall::job_logs
