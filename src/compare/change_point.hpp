#pragma once

#include "compare/case_outcomes.hpp"

// Finding where in a history of runs the times rose and stayed high. Runs are in the order of their dates.

namespace rollcall {

struct EarlierLevel {
    std::vector<const TimedRun*> runs;  ///< empty when there was no rise
    /// False when the level is one run, the history is short, or the rise stands only a little out of the noise.
    bool is_significant = false;
};

/// Consecutive runs of the baseline that are faster than the runs after them, and than the new runs, by more than the
/// tolerance and the noise. After several rises they are the runs before the first.
EarlierLevel level_before_the_rise(const Sides& sides, double tolerance_percent);

/// How far whole runs scatter over both sides, apart from their rises. Empty when the runs are too few to say.
std::optional<double> run_noise_in(const Sides& sides);

/// Places in a history of runs.
struct Onset {
    std::size_t first_slow = 0;      ///< from here on, most runs are slow
    std::size_t first_of_level = 0;  ///< from here on, they are as slow as the new runs
};

/// When the cases in `slower` became so. `history` is not empty, and ends with the new runs.
Onset onset_of(std::span<const TimedRun* const> history, std::span<const ComparedCase* const> slower);

}  // namespace rollcall
