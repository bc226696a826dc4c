#pragma once

#include <optional>
#include <span>
#include <vector>

// Estimates the noise between repeats of a sweep, and from it how large a change must be to count. Times are natural
// logarithms here, so that a difference is a ratio and sizes can be pooled.

namespace rollcall {

/// The times of one size and placement. Each side has an entry for each of its runs, which is empty if that run lacks
/// the size.
struct Repeats {
    using Times = std::vector<std::optional<double>>;

    int step = 0;  ///< which size of the sweep, from 0
    bool in_place = false;
    Times base;
    Times fresh;
};

struct Estimate {
    double base = 0;
    double fresh = 0;
    std::optional<double> noise;  ///< one run's standard deviation; empty when nothing was repeated
    double noise_threshold = 0;   ///< the change that noise alone seldom exceeds; infinite if there are too few runs
    double spike = 0;             ///< the part of `noise_threshold` that allows for a spike at this size alone
    /// The part of `noise_threshold` that the repeats show, without the allowances for having few runs.
    double observed_threshold = 0;

    double change() const { return fresh - base; }
};

std::vector<double> times_in(const Repeats::Times& side);
std::vector<int> steps_of(std::span<const Repeats> sweep);

/// Returns an estimate for each entry of `sweep`, which must be sorted by step and have times on both sides. Noise
/// exceeds `Estimate::noise_threshold` with a probability of about `false_alarm`. A change under `tolerance` counts as
/// none. `run_noise`, if given, replaces the standard deviation of whole runs that `sweep` shows.
std::vector<Estimate> estimate_changes(std::span<const Repeats> sweep, double false_alarm, double tolerance,
                                       std::optional<double> run_noise);

}  // namespace rollcall
