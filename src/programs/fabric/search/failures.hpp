#pragma once

#include "programs/fabric/search/fault.hpp"
#include "programs/fabric/search/ledger.hpp"

namespace rollcall::locate {

/// What the matches that hung, failed or gave wrong data amount to. None of them is ever put down to chance.
struct Failures {
    std::vector<Fault> faults;   ///< as things stand, without their scope
    std::vector<int> condemned;  ///< to be tested no more
    std::vector<int> suspects;   ///< to be tried with a partner that works
    std::vector<Pair> retries;
    std::vector<Pair> banned;  ///< sorted
};

/// `is_out` marks those whose fault is known already, which explains every failure that they were in.
Failures judge_failures(const Ledger& ledger, const std::vector<std::vector<int>>& pools,
                        const std::vector<bool>& is_out);

}  // namespace rollcall::locate
