#pragma once

#include <optional>

#include "programs/fabric/search/fault.hpp"
#include "programs/fabric/search/speeds.hpp"

namespace rollcall::locate {

/// Pairs that stood out although both their ends are sound. Each is tried again until it is like the others, or has
/// stood out too often for chance.
struct Outliers {
    std::vector<Fault> faults;  ///< as things stand, without their scope
    std::vector<Pair> retries;
    std::optional<Pair> fast;  ///< one more to try again, which was faster than the rest
    int dips = 0;              ///< slow matches that were put down to noise
};

struct OutlierRules {
    int survey_rounds = 0;             ///< later matches start no inquiry, or a noisy cluster would never finish
    bool may_start = true;             ///< an inquiry into a pair that has met only once
    bool follows_all = false;          ///< rather than the worst few
    bool follows_fast = false;         ///< one pair that is faster than the rest shows that the rest are slow
    std::vector<bool> is_built_alike;  ///< by kind: whether a slow pair cannot simply be how the host is built
};

Outliers follow_outliers(const Ledger& ledger, const Speeds& speeds, const OutlierRules& rules);

/// A Fault about the speed of `entrants`, with the middle rate of `matches` against that of their peers.
Fault speed_fault(Claim claim, const Ledger& ledger, const Speeds& speeds, std::span<const int> entrants,
                  std::vector<int> matches);

}  // namespace rollcall::locate
