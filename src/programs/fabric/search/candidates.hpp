#pragma once

#include <functional>

#include "programs/fabric/search/stage_history.hpp"

// Who takes part in each stage, and whom they may meet.

namespace rollcall::search {

/// Numbers the hosts' kinds from 0. Hosts that differ in their number of rails differ in kind.
std::vector<int> kinds_of(const Fabric& fabric);

/// The GPUs of each host that has several, which meet each other.
std::vector<Candidate> candidates_within_hosts(const Fabric& fabric);

/// Every port, which meets the same rail of other hosts: first under its own switch, unless `all_pairs`.
std::vector<Candidate> candidates_on_rails(const Fabric& fabric, bool all_pairs);

/// The switches at one depth that have siblings, each once for every rail and kind of host behind it.
struct Tier {
    std::vector<Candidate> candidates;
    std::vector<std::vector<int>> hosts;  ///< that may stand for each entrant
    std::vector<int> widths;              ///< how many do so at once: the same for all siblings, to load them alike
};

/// -1 without a topology.
int deepest_tier(const Fabric& fabric);
Tier tier_at(const Fabric& fabric, int depth, const std::function<bool(const Port&)>& is_healthy);

/// From the host's own switch up to the top.
std::vector<int> switches_above(const Fabric& fabric, int host);

}  // namespace rollcall::search
