#pragma once

#include <vector>

#include "job_logs/culprits/hang_analysis.hpp"
#include "job_logs/culprits/log_evidence.hpp"

// What the text logs show without dumps. `ranks` is the size of the job, or 0 if no file tells it.

namespace rollcall::job_logs {

HangAnalysis judge_watchdog_reports(const LogEvidence& evidence, int ranks);

/// `has_job_failed` says that the counts are not those of a running job.
HangAnalysis judge_launch_counts(const std::vector<LaunchCounts>& counts, bool has_job_failed);

/// The failures that can have stopped the job: not those of ranks that timed out and were then ended.
std::vector<RankFailure> own_failures(const LogEvidence& evidence);

/// Gives each culprit the cause that the logs show, and adds the ranks and hosts that failed by themselves.
void add_own_failures(const LogEvidence& evidence, HangAnalysis& analysis);

}  // namespace rollcall::job_logs
