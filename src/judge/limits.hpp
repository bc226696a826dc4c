#pragma once

#include "core/records.hpp"

namespace rollcall {

/// A figure beside its limit.
struct LimitResult {
    std::uint64_t bytes = 0;  ///< the size that the figure is from; 0 for an average
    double value = 0;
    double limit = 0;  ///< 0 for none
    std::string miss;  ///< the text that its finding starts with; empty unless the limit is missed
};

/// One type, op and root, of the job or of one group.
struct LimitCase {
    std::string dtype;
    std::string op;
    int root = -1;
    int group = -1;    ///< -1 unless the job is split
    std::string host;  ///< of a group that has only one
    bool measures_links = true;
    LimitResult busbw;    ///< GB/s
    LimitResult latency;  ///< us
};

struct LimitAverage {
    int group = -1;
    LimitResult busbw;
};

struct LimitEvaluation {
    std::vector<LimitCase> cases;
    std::vector<LimitAverage> averages;  ///< only under NCCL_TESTS_MIN_BW
    std::vector<std::string> empty_types;
};

/// The figures that `judge_limits` goes by, whether or not the run has limits.
LimitEvaluation evaluate_limits(const Run& run, const std::vector<Row>& rows, const std::vector<Rank>& ranks = {});

/// Holds each type, op and root of a finished sweep against the run's limits: busbw at the largest size and latency at
/// the smallest, so that the verdict does not depend on which other sizes ran. Empty rows are never judged, and a case
/// that has only those is INCOMPLETE. Both figures are the slowest rank's, whichever time `-a` chose for the rows.
///
/// `largest_ran` is false when memory cut the sweep short. A small size that misses a bandwidth limit proves nothing.
/// Nor does any time on one rank, or on ranks that take turns on a GPU.
///
/// In a split job each group is held against them: `ranks` says who is in it, and the rows need their ranks' times.
/// Only NCCL_TESTS_MIN_BW judges the sweep's average, and as in nccl-tests it takes the rows' own figures.
std::vector<Finding> judge_limits(const Run& run, const std::vector<Row>& rows, bool largest_ran,
                                  bool shares_gpus = false, const std::vector<Rank>& ranks = {});

}  // namespace rollcall
