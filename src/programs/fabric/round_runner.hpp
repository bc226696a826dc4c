#pragma once

#include <map>

#include "programs/fabric/step.hpp"

namespace rollcall::fabric {

/// Has the ranks do their duties, all at once, and gives an account for each: nothing where the rank's host is lost.
using RunSteps = std::function<std::vector<std::optional<StepResult>>(const std::vector<StepRequest>&)>;

struct RoundResult {
    std::vector<search::Observation> observations;
    std::vector<ExperimentRow> rows;
    CallCount calls;  ///< transfers. One is verified when both of its ends have verified it.
};

/// Takes a round's experiments through their steps, and makes one observation of the two ends' accounts.
class RoundRunner {
public:
    /// `ranks` is by host and rail.
    RoundRunner(std::vector<std::vector<Rank>> ranks, RunSteps run_steps);

    /// Opens every GPU. By rank; nothing for one that did not start, which its first experiment will show.
    std::vector<std::optional<Memory>> start();
    RoundResult run(const search::Round& round, std::uint64_t bytes, std::int64_t slots);
    /// The next round takes the number of the last, whose result is dropped.
    void repeat_round() { --rounds_; }

private:
    struct PairState;

    void take_step(Step step, std::vector<PairState>& states);

    std::vector<std::vector<Rank>> ranks_;
    RunSteps run_steps_;
    std::map<int, StepResult> start_failures_;  ///< by rank
    int rounds_ = 0;
};

}  // namespace rollcall::fabric
