#pragma once

#include "core/records.hpp"

namespace rollcall {

/// A measured figure and its limit.
struct LimitResult {
    std::uint64_t bytes = 0;  ///< the size that the figure is from; 0 for an average
    double value = 0;
    double limit = 0;  ///< 0 for none
    /// What a finding about this figure alone starts with. It is empty unless the limit is missed. Reports look for
    /// this text in stored findings, so a change to it affects how older runs are shown.
    std::string miss;
    std::string folded_miss;  ///< what the finding starts with instead, if several groups miss the limit
    std::string remark;       ///< explains `value` where the table shows another figure, and names the algorithm
};

/// One type, op and root, of the job or of one group.
struct LimitCase {
    std::string dtype;
    std::string op;
    int root = -1;
    int group = -1;  ///< -1 unless the job is split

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

/// Returns the figures that `judge_limits` uses, whether or not the run has limits.
LimitEvaluation evaluate_limits(const Run& run, const std::vector<Row>& rows, const std::vector<Rank>& ranks = {});

/// Compares each type, op and root of a finished sweep with the run's limits. It takes busbw at the largest size and
/// latency at the smallest, so that the verdict does not depend on which other sizes ran. Both figures are those of the
/// slowest rank, whichever time `-a` chose for the rows. Empty rows are never judged, and a case that has only empty
/// rows is INCOMPLETE.
///
/// `largest_ran` is false when the largest sizes did not fit in memory. A missed bandwidth limit is then INCOMPLETE,
/// and so is any limit on one rank or on ranks that share a GPU.
///
/// In a split job each group is judged, and the groups that miss the same limit share one finding. `ranks` gives the
/// groups, and the rows must have their ranks' times. Only NCCL_TESTS_MIN_BW applies to the sweep's average, and as in
/// nccl-tests it uses the printed figures.
std::vector<Finding> judge_limits(const Run& run, const std::vector<Row>& rows, bool largest_ran,
                                  bool shares_gpus = false, const std::vector<Rank>& ranks = {});

}  // namespace rollcall
