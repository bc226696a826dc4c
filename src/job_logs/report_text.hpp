#pragma once

#include <string>
#include <vector>

#include "job_logs/job_report.hpp"

// The lines quote the files, so escape them before they are shown. Their number does not grow with the job.

namespace rollcall::job_logs {

/// Who stopped the job, who waits, why, and what to run. Empty if the files show only NCCL's log.
std::vector<std::string> describe_answer(const JobReport& report);

/// What the files show, with the errors that can be a cause first.
std::vector<std::string> describe_evidence(const JobReport& report);

}  // namespace rollcall::job_logs
