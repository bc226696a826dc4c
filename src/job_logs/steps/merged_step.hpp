#pragma once

#include "job_logs/steps/job_calls.hpp"

namespace rollcall::job_logs::steps {

/// A call that some groups of a family make together. A `send` stands for its receive too.
struct MergedCall {
    RecordedCall call;
    int sender = 0;           ///< of a `send`, numbered within the group
    std::vector<int> groups;  ///< ascending

    auto operator<=>(const MergedCall&) const = default;
};

struct MergedStep {
    std::vector<MergedCall> calls;  ///< all different
    std::vector<int> order;         ///< indexes into `calls`
    bool is_reordered = false;      ///< the ranks' orders disagreed, so some rank's calls are not in its own order
};

/// One list that holds every rank's calls in their order. The ranks must make equally many of each call. Throws
/// UsageError if the list is longer than a workload may be.
MergedStep merge_ranks(const JobCalls& calls, const JobLayout& layout);

}  // namespace rollcall::job_logs::steps
