#pragma once

#include <optional>

#include "programs/fabric/search/fault.hpp"
#include "programs/fabric/search/speeds.hpp"

namespace rollcall::search {

/// Pairs that stood out although both their ends are sound. Each is tried again until it is like the others, or has
/// stood out too often for chance.
struct Outliers {
    std::vector<Fault> faults;  ///< as things stand, without their scope
    std::vector<Pair> retries;
    std::optional<Pair> fast;     ///< one more to try again, which was faster than the rest
    int transient_slowdowns = 0;  ///< slow matches that were put down to noise
};

struct OutlierRules {
    int survey_rounds = 0;                   ///< later matches start no inquiry, or a noisy cluster would never finish
    bool may_start_retest = true;            ///< an inquiry into a pair that has met only once
    bool retests_all = false;                ///< rather than the worst few
    bool retests_fast = false;               ///< one pair that is faster than the rest shows that the rest are slow
    std::vector<bool> has_comparable_nodes;  ///< by kind: whether a slow pair cannot simply be how the host is built
};

Outliers judge_outliers(const StageHistory& history, const Speeds& speeds, const OutlierRules& rules);

/// A Fault about the speed of `candidates`, with the middle rate of `results` against that of their peers.
Fault speed_fault(Conclusion conclusion, const StageHistory& history, const Speeds& speeds,
                  std::span<const int> candidates, std::vector<int> results);

}  // namespace rollcall::search
