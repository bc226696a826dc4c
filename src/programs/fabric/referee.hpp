#pragma once

#include <map>

#include "programs/fabric/duty.hpp"

namespace rollcall::experiments {

/// Has the ranks do their duties, all at once, and gives an account for each: nothing where the rank's host is lost.
using Delegate = std::function<std::vector<std::optional<Account>>(const std::vector<Duty>&)>;

struct RoundResult {
    std::vector<locate::Observation> observations;
    std::vector<ExperimentRow> rows;
    CallCount calls;  ///< transfers. One is verified when both of its ends have verified it.
};

/// Takes a round's experiments through their steps, and makes one observation of the two ends' accounts.
class Referee {
public:
    /// `ranks` is by host and rail.
    Referee(std::vector<std::vector<Rank>> ranks, Delegate delegate);

    /// Opens every GPU. By rank; nothing for one that did not start, which its first experiment will show.
    std::vector<std::optional<Memory>> start();
    RoundResult run(const locate::Round& round, std::uint64_t bytes, std::int64_t slots);
    /// The next round takes the number of the last, whose result is dropped.
    void repeat_round() { --rounds_; }

private:
    struct Bout;

    void take_step(Step step, std::vector<Bout>& bouts);

    std::vector<std::vector<Rank>> ranks_;
    Delegate delegate_;
    std::map<int, Account> false_starts_;  ///< by rank
    int rounds_ = 0;
};

}  // namespace rollcall::experiments
