#pragma once

#include <optional>

#include "job_logs/messages/job_messages.hpp"

namespace rollcall::job_logs {

/// Removes what the ranks said because Slurm was ending them. Then, if the job failed several times, it removes the
/// messages of all failures but the last, and returns the time at which that one begins.
std::optional<LogTime> keep_last_failure(JobMessages& messages);

}  // namespace rollcall::job_logs
