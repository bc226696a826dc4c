#pragma once

#include <memory>

#include "job_logs/steps/job_layout.hpp"

namespace rollcall::job_logs::steps {

/// A rank's calls, in which `group` is a family, and the peer of a transfer is counted within that family's group.
using RankCalls = std::shared_ptr<const std::vector<RecordedCall>>;

/// One step of every rank of the job. A rank skips the calls of a family in which it has no group.
struct JobCalls {
    std::vector<RankCalls> by_rank;
    bool has_varying_sizes = false;
    bool has_assumed_stages = false;  ///< some pipeline stage has no record
};

/// The calls of the ranks whose step is as certain as `least`. Sizes that vary are replaced by their median.
JobCalls calls_of_recorded_ranks(const RecordedSteps& recorded, StepBasis least, JobLayout& layout);

/// Gives each other rank the calls of one that is in the same pipeline stage. Throws UsageError.
void extend_by_symmetry(JobCalls& calls, JobLayout& layout);

/// A rank whose step is only microbatches repeats sooner than the others, so its calls are repeated to match theirs.
/// Throws UsageError if the ranks' calls cannot match.
void match_step_lengths(JobCalls& calls, const JobLayout& layout);

}  // namespace rollcall::job_logs::steps
