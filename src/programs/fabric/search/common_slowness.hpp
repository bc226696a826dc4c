#pragma once

#include "programs/fabric/search/fault.hpp"
#include "programs/fabric/search/speeds.hpp"

// Slowness that comparing an entrant with its neighbours cannot show. The faults lack their scope.

namespace rollcall::search {

/// Rails that are slower than the fastest rail on every node of a kind, whose entrants are given.
std::vector<Fault> slow_rails(const StageHistory& history, const Speeds& speeds, std::span<const int> candidates,
                              double tolerance);

/// Those of `candidates`, all of one kind, that are under `limit` GB/s.
std::vector<Fault> under_limit(const StageHistory& history, const Speeds& speeds, std::span<const int> candidates,
                               double limit);

}  // namespace rollcall::search
