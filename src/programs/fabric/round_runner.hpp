#pragma once

#include <map>

#include "programs/fabric/step.hpp"

namespace rollcall::fabric {

/// Runs the steps on their ranks, all at the same time. Returns a result for each, or nothing if its host is lost.
using RunSteps = std::function<std::vector<std::optional<StepResult>>(const std::vector<StepRequest>&)>;

struct RoundResult {
    std::vector<search::Observation> observations;
    std::vector<ExperimentRow> rows;
    CallCount calls;  ///< counts transfers; one is verified when both ends have verified it
};

/// Runs a round's experiments step by step, and combines the results of each pair's two ends into one observation.
class RoundRunner {
public:
    /// `ranks` is by host and rail.
    RoundRunner(std::vector<std::vector<Rank>> ranks, RunSteps run_steps);

    /// Opens every GPU, and returns each rank's memory. A rank that did not start has none, and fails its first
    /// experiment.
    std::vector<std::optional<Memory>> start();
    /// `number` counts the rounds from 1.
    RoundResult run(const search::Round& round, int number, std::uint64_t bytes, std::int64_t slots);

private:
    struct PairState;

    void take_step(Step step, std::vector<PairState>& states);

    std::vector<std::vector<Rank>> ranks_;
    RunSteps run_steps_;
    std::map<int, StepResult> start_failures_;  ///< by rank
};

}  // namespace rollcall::fabric
