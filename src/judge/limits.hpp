#pragma once

#include "core/records.hpp"

namespace rollcall {

/// Holds each type, op and root of a finished sweep against the run's limits: busbw at the largest size and latency at
/// the smallest, so that the verdict does not depend on which other sizes ran. Empty rows are never judged, and a case
/// that has only those is INCOMPLETE.
///
/// `largest_ran` is false when memory cut the sweep short. A small size that misses a bandwidth limit proves nothing.
/// Nor does any time on one rank, or on ranks that take turns on a GPU.
///
/// In a split job each group is held against them, and `ranks` says who is in it. Only NCCL_TESTS_MIN_BW judges the
/// sweep's average.
std::vector<Finding> judge_limits(const Run& run, const std::vector<Row>& rows, bool largest_ran,
                                  bool shares_gpus = false, const std::vector<Rank>& ranks = {});

}  // namespace rollcall
