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

/// The indexes of a sweep from `first` up to, but not including, `end`.
struct SweepWindow {
    std::size_t first = 0;
    std::size_t end = 0;
};

/// Returns the entries of `steps` that are at most `radius` from the nth. `steps` must be in ascending order.
SweepWindow window_around(std::span<const int> steps, std::size_t nth, int radius);

/// Returns, for each entry, the sum over the widest window around it in which the variances are equal. A few runs say
/// little about the noise of one size, but small sizes are often noisier than large ones, so not all sizes can be
/// pooled.
std::vector<SumOfSquares> pool_equal_variances(std::span<const int> steps,
                                               std::span<const SumOfSquares> per_case_squares);

/// The one-sided critical value of Student's t for the probability `tail`.
double critical_ratio(double tail, double freedom);

}  // namespace rollcall
