#pragma once

#include <span>
#include <vector>

namespace rollcall {

/// Squared deviations from a mean, and their degrees of freedom.
struct SumOfSquares {
    double squares = 0;
    double freedom = 0;

    double variance() const { return freedom > 0 ? squares / freedom : 0; }
};

/// The places in a sweep from `first` up to `end`.
struct SweepWindow {
    std::size_t first = 0;
    std::size_t end = 0;
};

/// Those of `steps`, which ascend, that are at most `radius` from the nth.
SweepWindow window_around(std::span<const int> steps, std::size_t nth, int radius);

/// For each place, the sum over the widest reach around it that scatters alike. A few runs say little about one size's
/// noise, but small sizes are often noisier than large ones, so not all sizes may vouch for each other.
std::vector<SumOfSquares> pool_equal_variances(std::span<const int> steps,
                                               std::span<const SumOfSquares> per_case_squares);

/// How many estimated standard errors chance exceeds, upwards, with probability `tail`: Student's t.
double critical_ratio(double tail, double freedom);

}  // namespace rollcall
