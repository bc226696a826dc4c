#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/records.hpp"
#include "programs/replay/judge/surroundings.hpp"

// Finds the groups of a replay that are slower than their like. docs/internals/replay-groups.md has the method.

namespace rollcall::replay {

/// One group, with the kind of call in which it lost the most time.
struct SlowGroup {
    ReplayRow row;
    std::vector<int> ranks;   ///< sorted
    double like_us = 0;       ///< the usual time of that call in comparable groups
    std::size_t like = 0;     ///< how many other groups are like it
    bool is_outlier = false;  ///< most of the groups that were compared are not slow
    std::string periods;      ///< `in periods 3 and 4 of 12`; empty if it was slow over the whole run

    /// The share of the comparable groups' rate that it lacks.
    double slower_percent() const { return 100 * (1 - like_us / row.time_us); }
    double lost_us() const { return (row.time_us - like_us) * static_cast<double>(row.calls_per_step); }
};

struct LikeComparison {
    std::vector<SlowGroup> slow;  ///< the one that lost the most time first
    // The names of groups, by what limits their comparison.
    std::set<std::string> only_one;  ///< the job has one group of that name
    std::set<std::string> unlike;    ///< some group of that name has no comparable group
    std::set<std::string> only_two;  ///< some group has a single like
    std::set<std::string> too_few_steps;
    std::set<std::string> on_other_paths;  ///< its groups differ in the cliques or levels of switches that they span
};

/// `tolerance` is the fraction of the usual rate that a healthy group may lack. `surroundings` is by rank, or empty.
LikeComparison compare_with_like(const std::vector<ReplayRow>& rows, const std::vector<Rank>& ranks,
                                 const std::vector<Surroundings>& surroundings, double tolerance);

}  // namespace rollcall::replay
