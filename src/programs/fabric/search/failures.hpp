#pragma once

#include "programs/fabric/search/fault.hpp"
#include "programs/fabric/search/stage_history.hpp"

namespace rollcall::search {

/// What the matches that hung, failed or gave wrong data amount to. None of them is ever put down to chance.
struct Failures {
    std::vector<Fault> faults;  ///< as things stand, without their scope
    std::vector<int> faulty;    ///< to be tested no more
    std::vector<int> suspects;  ///< to be tried with a partner that works
    std::vector<Pair> retries;
    std::vector<Pair> banned;  ///< sorted
};

/// `is_withdrawn` marks those whose fault is known already, which explains every failure that they were in.
Failures judge_failures(const StageHistory& history, const std::vector<std::vector<int>>& peer_sets,
                        const std::vector<bool>& is_withdrawn);

}  // namespace rollcall::search
