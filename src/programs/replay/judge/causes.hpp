#pragma once

#include "programs/replay/judge/like_groups.hpp"

namespace rollcall::replay {

/// Slow groups that belong in one finding.
struct Cause {
    std::vector<const SlowGroup*> groups;  ///< the one that lost the most time first
    std::string host;                      ///< empty unless the groups single it out
    int rank = -1;                         ///< -1 unless they also single out one of its ranks
};

/// One cause for each host that the slow groups of several dimensions single out, and then one for all other groups.
std::vector<Cause> causes_of(const std::vector<SlowGroup>& slow, const std::vector<Rank>& ranks);

/// The ranks that are in every one of the groups.
std::vector<int> common_ranks(const std::vector<const SlowGroup*>& groups);

}  // namespace rollcall::replay
