#pragma once

#include "compare/case_outcomes.hpp"

// Change-point detection: finds where the times in a history of runs rose and stayed high. Runs are sorted by date. A
// level is a series of consecutive runs with about the same times.

namespace rollcall {

struct EarlierLevel {
    std::vector<const TimedRun*> runs;  ///< empty when there was no rise
    /// False if the level is one run, if the history is short, or if the rise is only a little over the noise.
    bool is_significant = false;
};

/// Returns the consecutive baseline runs that are faster than the later runs and the new runs, by more than the
/// tolerance and the noise. If there were several rises, it returns the runs before the first.
EarlierLevel level_before_the_rise(const Sides& sides, double tolerance_percent);

/// The standard deviation of whole runs over both sides, without their rises. Empty if there are too few runs.
std::optional<double> run_noise_in(const Sides& sides);

/// Indexes into a history of runs.
struct Onset {
    std::size_t first_slow = 0;      ///< from here on, most runs are slow
    std::size_t first_of_level = 0;  ///< from here on, they are as slow as the new runs
};

/// Finds where the cases in `slower` became slower. `history` must not be empty, and ends with the new runs.
Onset onset_of(std::span<const TimedRun* const> history, std::span<const ComparedCase* const> slower);

}  // namespace rollcall
