#pragma once

#include <optional>
#include <span>
#include <vector>

// How far repeats of a sweep scatter, and so how large a change must be to count. Times are natural logarithms here,
// so that a difference is a ratio, and sizes can be pooled.

namespace rollcall {

/// One size and placement. Each side has a place for each of its runs, which is empty if that run lacks the size.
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
    double noise_threshold =
        0;             ///< the change that chance alone seldom exceeds; infinite when the runs are too few to say
    double spike = 0;  ///< the part of that which allows for a spike at this size alone
    /// The part of `noise_threshold` that the repeats show, without the allowances for what so few runs might hide.
    double observed_threshold = 0;

    double change() const { return fresh - base; }
};

std::vector<double> times_in(const Repeats::Times& side);
std::vector<int> steps_of(std::span<const Repeats> sweep);

/// For each of `sweep`, which is in the order of its steps and has a time on both sides throughout. Chance exceeds
/// `Estimate::noise_threshold` about as often as `false_alarm` says. A change under `tolerance` is taken for none.
/// `run_noise` replaces the standard deviation of whole runs that `sweep` shows.
std::vector<Estimate> estimate_changes(std::span<const Repeats> sweep, double false_alarm, double tolerance,
                                       std::optional<double> run_noise);

}  // namespace rollcall
