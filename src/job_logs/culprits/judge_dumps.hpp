#pragma once

#include <set>

#include "job_logs/culprits/waiting_job.hpp"

namespace rollcall::job_logs {

/// What the text logs add to the dumps.
struct KnownOfRanks {
    bool has_job_failed = false;  ///< so the dumps are not those of a running job
    std::set<int> failed;         ///< they had an error of their own
    std::set<int> cleared;        ///< they are not to be blamed for leaving no dump
    std::set<int> silent;         ///< they left no dump and no report, though the ranks around them reported
};

/// Leaves out the hosts, the suspects among culprits, and the counts of ranks.
HangAnalysis judge_dumps(const WaitingJob& job, const KnownOfRanks& known);

}  // namespace rollcall::job_logs
