#include "compare/pooling.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/quantile.hpp"

namespace rollcall {
namespace {

/// The variances of sizes count as equal unless a test rejects that by this many standard deviations.
constexpr double unequal_variance_score = 2.6;

/// Keeps the logarithm of identical repeats finite.
constexpr double min_variance = 1e-10;

/// With two or three runs of one size, Student's t would accept a time that is a hundred times as long.
constexpr double max_critical_ratio = 7;

/// Wilson and Hilferty's normal score for a chi-squared value.
double score_of(double chi_squared, double freedom) {
    const double spread = 2 / (9 * freedom);
    return (std::cbrt(chi_squared / freedom) - 1 + spread) / std::sqrt(spread);
}

struct Pool {
    SumOfSquares sum;
    bool has_equal_variance = true;
};

/// Uses Bartlett's test for equal variances.
Pool pool_of(std::span<const SumOfSquares> per_case_squares, SweepWindow window) {
    SumOfSquares sum;
    double logs = 0;
    double reciprocals = 0;
    double members = 0;
    for (const SumOfSquares& each : per_case_squares.subspan(window.first, window.end - window.first)) {
        if (each.freedom == 0) continue;
        sum.squares += each.squares;
        sum.freedom += each.freedom;
        logs += each.freedom * std::log(each.variance() + min_variance);
        reciprocals += 1 / each.freedom;
        ++members;
    }
    if (members < 2) return {sum};
    const double statistic = (sum.freedom * std::log(sum.variance() + min_variance) - logs) /
                             (1 + (reciprocals - 1 / sum.freedom) / (3 * (members - 1)));
    return {sum, score_of(statistic, members - 1) < unequal_variance_score};
}

/// Bartlett's test has little power against noise that rises gradually towards one end.
bool is_noisier(const SumOfSquares& part, const SumOfSquares& whole) {
    return part.freedom > 0 &&
           score_of(part.squares / (whole.variance() + min_variance), part.freedom) > unequal_variance_score - 1;
}

double normal_quantile(double tail) {
    double low = 0;
    double high = 10;
    while (high - low > 1e-4) {
        const double middle = (low + high) / 2;
        (std::erfc(middle / std::numbers::sqrt2) / 2 > tail ? low : high) = middle;
    }
    return high;
}

}  // namespace

SweepWindow window_around(std::span<const int> steps, std::size_t nth, int radius) {
    return {static_cast<std::size_t>(std::ranges::lower_bound(steps, steps[nth] - radius) - steps.begin()),
            static_cast<std::size_t>(std::ranges::upper_bound(steps, steps[nth] + radius) - steps.begin())};
}

std::vector<SumOfSquares> pool_equal_variances(std::span<const int> steps,
                                               std::span<const SumOfSquares> per_case_squares) {
    const Pool whole = pool_of(per_case_squares, {0, per_case_squares.size()});
    std::vector<SumOfSquares> pooled;
    for (std::size_t nth = 0; nth < steps.size(); ++nth) {
        const SumOfSquares near = pool_of(per_case_squares, window_around(steps, nth, 4)).sum;
        Pool pool = whole;
        if (is_noisier(near, whole.sum)) pool.has_equal_variance = false;
        for (const int radius : {6, 3, 1, 0}) {
            if (!pool.has_equal_variance) pool = pool_of(per_case_squares, window_around(steps, nth, radius));
        }
        pooled.push_back(pool.has_equal_variance ? pool.sum : per_case_squares[nth]);
    }
    return pooled;
}

double critical_ratio(double tail, double freedom) {
    if (freedom < 2) return max_critical_ratio;
    // A closed form that is within 2% of the quantile wherever that is under the cap.
    const double normal = normal_quantile(tail) / (freedom - 1);
    return std::min(std::sqrt(freedom * std::expm1(normal * normal * (freedom - 1.5))), max_critical_ratio);
}

}  // namespace rollcall
