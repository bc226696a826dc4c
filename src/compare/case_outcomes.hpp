#pragma once

#include "compare/timed_run.hpp"

namespace rollcall {

/// A smaller rise in time is not a regression, however significant it is.
constexpr double default_tolerance_percent = 5;

/// The tolerance with one run on each side, where it must also cover the noise.
constexpr double single_tolerance_percent = 10;

/// The number of neighbouring cases in a window. A change in most cases of a window is not a spike at one size.
constexpr std::size_t window_cases = 9;

/// The baseline runs (`base`) and the new runs (`fresh`) of one set-up, oldest first.
struct Sides {
    std::vector<const TimedRun*> base;
    std::vector<const TimedRun*> fresh;
    /// The standard deviation of whole runs, as a logarithm, if a longer history gives a better estimate than these
    /// runs.
    std::optional<double> run_noise;
};

/// How many cases both sides have.
std::size_t count_common_cases(const Sides& sides);

/// Returns each case that either side has. Noise makes a case `slower` with a probability of about `false_alarm`.
std::vector<ComparedCase> compare_cases(const Sides& sides, double false_alarm,
                                        std::optional<double> tolerance_percent);

}  // namespace rollcall
