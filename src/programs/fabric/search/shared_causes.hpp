#pragma once

#include "programs/fabric/search/fault.hpp"
#include "programs/fabric/search/speeds.hpp"

// Slowness that comparing an entrant with its neighbours cannot show. The faults lack their scope.

namespace rollcall::locate {

/// Rails that are slower than the fastest rail on every node of a kind, whose entrants are given.
std::vector<Fault> slow_rails(const Ledger& ledger, const Speeds& speeds, std::span<const int> entrants,
                              double tolerance);

/// Those of `entrants`, all of one kind, that are under `limit` GB/s.
std::vector<Fault> under_limit(const Ledger& ledger, const Speeds& speeds, std::span<const int> entrants, double limit);

}  // namespace rollcall::locate
