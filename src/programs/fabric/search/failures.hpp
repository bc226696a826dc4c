#pragma once

#include "programs/fabric/search/fault.hpp"
#include "programs/fabric/search/stage_history.hpp"

namespace rollcall::search {

/// The conclusions from the pairs that hung, failed or gave wrong data. No such result is ever treated as noise.
struct Failures {
    std::vector<Fault> faults;  ///< so far; `scope` is not set
    std::vector<int> faulty;    ///< candidates that are not tested again
    std::vector<int> suspects;  ///< candidates that need a test with a working partner
    std::vector<Pair> retries;
    std::vector<Pair> banned;  ///< pairs that are not tested again, sorted
};

/// `is_withdrawn` marks the candidates that are already known to be faulty, which explains every failure of their
/// pairs.
Failures judge_failures(const StageHistory& history, const std::vector<std::vector<int>>& peer_sets,
                        const std::vector<bool>& is_withdrawn);

}  // namespace rollcall::search
