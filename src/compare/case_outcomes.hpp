#pragma once

#include "compare/timed_run.hpp"

namespace rollcall {

/// A rise in time of less than this is no regression, however sure it is.
constexpr double default_tolerance_percent = 5;

/// The same with one run a side, where it must also stand in for the noise.
constexpr double single_tolerance_percent = 10;

/// A change at most of this many neighbouring cases is no accident of one size.
constexpr std::size_t window_cases = 9;

/// The runs of one set-up, oldest first.
struct Sides {
    std::vector<const TimedRun*> base;
    std::vector<const TimedRun*> fresh;
    /// How far whole runs scatter, as a logarithm, where a longer history shows that better than these runs do.
    std::optional<double> run_noise;
};

/// How many cases both sides have.
std::size_t count_common_cases(const Sides& sides);

/// Each case that either side has. Chance makes one slower about as often as `false_alarm` says.
std::vector<ComparedCase> compare_cases(const Sides& sides, double false_alarm,
                                        std::optional<double> tolerance_percent);

}  // namespace rollcall
