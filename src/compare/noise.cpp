#include "compare/noise.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "compare/heavy_tails.hpp"
#include "compare/pooling.hpp"
#include "core/quantile.hpp"

namespace rollcall {
namespace {

using RunTimes = Repeats::Times;

/// A time is a spike when it is this many standard deviations over its side's median.
constexpr double spike_deviations = 4.5;

/// The median distance between two normal samples, in standard deviations.
constexpr double median_gap = 0.954;

/// Fewer differences between neighbours than this say nothing about noise.
constexpr std::size_t min_gaps = 6;

/// The distances between each run and the next few of its side.
std::vector<double> gaps_in(const Repeats& repeats) {
    std::vector<double> gaps;
    for (const auto& times : {times_in(repeats.base), times_in(repeats.fresh)}) {
        for (std::size_t i = 0; i < times.size(); ++i) {
            for (std::size_t j = i + 1; j < std::min(times.size(), i + 5); ++j) {
                gaps.push_back(std::abs(times[i] - times[j]));
            }
        }
    }
    return gaps;
}

/// Returns, for each size, how far over the median a time must be to count as a spike. It uses medians, so that the
/// spikes themselves do not affect it.
std::vector<double> spike_thresholds(std::span<const Repeats> sweep, std::span<const int> steps, double tolerance) {
    std::vector<std::vector<double>> gaps;
    for (const Repeats& repeats : sweep) gaps.push_back(gaps_in(repeats));
    std::vector<double> thresholds;
    for (std::size_t nth = 0; nth < sweep.size(); ++nth) {
        std::vector<double> near;
        const SweepWindow window = window_around(steps, nth, 3);
        for (std::size_t i = window.first; i < window.end; ++i) near.insert(near.end(), gaps[i].begin(), gaps[i].end());
        // One size may be far noisier than its neighbours, such as where the algorithm changes.
        const double own = gaps[nth].size() >= 2 * min_gaps ? lower_median(gaps[nth]) / 3 : 0;
        const double gap = near.size() < min_gaps ? HUGE_VAL : std::max(lower_median(std::move(near)), own);
        thresholds.push_back(std::max(spike_deviations * gap / median_gap, tolerance));
    }
    return thresholds;
}

/// The times of one side at one size, with the spikes removed.
struct Trimmed {
    double mean = 0;
    double count = 0;
    RunTimes residuals;
    std::vector<double> spikes;  ///< how far each is over the mean
};

/// A time that is near `other_level` is kept, since it shows that this side reaches that level too.
Trimmed trim_spikes(const RunTimes& side, double threshold, std::optional<double> other_level = {}) {
    const double median = lower_median(times_in(side));
    const auto is_spike = [&](double time) {
        const bool is_near = other_level && std::abs(time - *other_level) <= (*other_level - median) / 2;
        return time > median + threshold && !is_near;
    };
    Trimmed trimmed{.residuals = side};
    for (const double time : times_in(side)) {
        if (!is_spike(time)) trimmed.mean += (time - trimmed.mean) / ++trimmed.count;
    }
    for (auto& residual : trimmed.residuals) {
        if (!residual) continue;
        const bool is_set_aside = is_spike(*residual);
        *residual -= trimmed.mean;
        if (!is_set_aside) continue;
        trimmed.spikes.push_back(*residual);
        residual.reset();
    }
    return trimmed;
}

struct TrimmedPair {
    Trimmed base;
    Trimmed fresh;

    RunTimes residuals() const {
        RunTimes both = base.residuals;
        both.insert(both.end(), fresh.residuals.begin(), fresh.residuals.end());
        return both;
    }
    SumOfSquares sum_of_squares() const {
        SumOfSquares sum{.freedom = base.count + fresh.count - 2};
        for (const double residual : times_in(residuals())) sum.squares += residual * residual;
        return sum;
    }
};

/// The fraction of the variance in `window` that comes from whole runs being slow or fast.
double shared_by_runs(std::span<const RunTimes> residuals, SweepWindow window) {
    double products = 0;
    double squares = 0;
    for (std::size_t run = 0; run < residuals.front().size(); ++run) {
        double sum = 0;
        double own = 0;
        for (std::size_t i = window.first; i < window.end; ++i) {
            const double residual = residuals[i][run].value_or(0);
            sum += residual;
            own += residual * residual;
        }
        products += sum * sum - own;
        squares += own * static_cast<double>(window.end - window.first - 1);
    }
    return squares > 0 ? std::clamp(products / squares, 0.0, 1.0) : 0;
}

/// Satterthwaite's approximation. Pooling sizes adds no degrees of freedom to the noise that the sizes share.
double effective_freedom(const SumOfSquares& own, const SumOfSquares& pooled, double shared) {
    return 1 / (shared * shared / std::max(own.freedom, 1.0) + (1 - shared * shared) / pooled.freedom);
}

/// With one run on each side, the only measure of noise is how the change jumps from one size to the next. Returns
/// infinity if there are too few sizes.
double jitter_around(std::span<const int> steps, std::span<const Estimate> estimates, std::size_t nth) {
    std::vector<double> gaps;
    const SweepWindow window = window_around(steps, nth, 8);
    for (std::size_t i = window.first; i + 2 < window.end; ++i) {
        gaps.push_back(std::abs(estimates[i + 2].change() - estimates[i].change()));
    }
    return gaps.size() < min_gaps ? HUGE_VAL : lower_median(std::move(gaps)) / median_gap;
}

/// Estimates the standard deviation of whole runs. A few runs may agree by chance, so its lower bound comes from the
/// noise between sizes, and is higher when there are fewer runs.
Disturbances noise_of_runs(std::span<const RunTimes> residuals, std::span<const Estimate> estimates) {
    SumOfSquares sum{.freedom = -2};
    for (std::size_t run = 0; run < residuals.front().size(); ++run) {
        double mean = 0;
        double count = 0;
        for (const RunTimes& each : residuals) {
            if (each[run]) mean += (*each[run] - mean) / ++count;
        }
        sum.squares += mean * mean;
        sum.freedom += count > 0 ? 1 : 0;
    }
    std::vector<double> gaps;
    for (std::size_t i = 2; i < estimates.size(); ++i) {
        gaps.push_back(std::abs(estimates[i].change() - estimates[i - 2].change()));
    }
    const double between_sizes = lower_median(std::move(gaps)) / median_gap / std::numbers::sqrt2;
    return {.run_noise = std::sqrt(sum.variance()), .min_run_noise = between_sizes / (1 + sum.freedom * sum.freedom)};
}

}  // namespace

std::vector<double> times_in(const Repeats::Times& side) {
    std::vector<double> times;
    for (const auto& time : side) {
        if (time) times.push_back(*time);
    }
    return times;
}

std::vector<int> steps_of(std::span<const Repeats> sweep) {
    std::vector<int> steps;
    for (const Repeats& repeats : sweep) steps.push_back(repeats.step);
    return steps;
}

std::vector<Estimate> estimate_changes(std::span<const Repeats> sweep, double false_alarm, double tolerance,
                                       std::optional<double> run_noise) {
    if (sweep.empty()) return {};
    const std::vector<int> steps = steps_of(sweep);
    const std::vector<double> thresholds = spike_thresholds(sweep, steps, tolerance);
    std::vector<TrimmedPair> pairs;
    std::vector<SumOfSquares> per_case_squares;
    std::vector<RunTimes> residuals;
    std::vector<Estimate> estimates;
    for (std::size_t nth = 0; nth < sweep.size(); ++nth) {
        pairs.push_back({trim_spikes(sweep[nth].base, thresholds[nth], lower_median(times_in(sweep[nth].fresh))),
                         trim_spikes(sweep[nth].fresh, thresholds[nth])});
        per_case_squares.push_back(pairs.back().sum_of_squares());
        residuals.push_back(pairs.back().residuals());
        estimates.push_back({.base = pairs.back().base.mean, .fresh = pairs.back().fresh.mean});
    }

    const std::vector<SumOfSquares> pooled = pool_equal_variances(steps, per_case_squares);
    for (std::size_t nth = 0; nth < sweep.size(); ++nth) {
        Estimate& estimate = estimates[nth];
        if (pooled[nth].freedom == 0) {
            estimate.noise_threshold = critical_ratio(false_alarm, 20) * jitter_around(steps, estimates, nth);
            continue;
        }
        const double shared = shared_by_runs(residuals, window_around(steps, nth, 6));
        const double noise = std::sqrt(pooled[nth].variance());
        estimate.noise = noise;
        estimate.noise_threshold =
            critical_ratio(false_alarm, effective_freedom(per_case_squares[nth], pooled[nth], shared)) * noise *
            std::sqrt(1 / pairs[nth].base.count + 1 / pairs[nth].fresh.count);
    }

    Disturbances seen = run_noise ? Disturbances{.run_noise = *run_noise} : noise_of_runs(residuals, estimates);
    for (const auto& [base, fresh] : pairs) {
        seen.spikes.insert(seen.spikes.end(), base.spikes.begin(), base.spikes.end());
        seen.spikes.insert(seen.spikes.end(), fresh.spikes.begin(), fresh.spikes.end());
    }
    allow_for_heavy_tails(sweep, std::move(seen), false_alarm, estimates);
    return estimates;
}

}  // namespace rollcall
