#include "compare/change_point.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/quantile.hpp"

namespace rollcall {
namespace {

/// A rise of this many standard errors is significant. The number is high because the best of many positions and cases
/// is chosen, and higher for a short history, which may underestimate its noise.
double significant_score(std::size_t runs) { return 5 + 30 / static_cast<double>(runs); }

/// A rise of this many standard errors over a window of cases is too likely to let a run pass.
double suspect_score(std::size_t runs) { return 3 + 10 / static_cast<double>(runs); }

/// The median of |a - 2b + c| for three normal samples, in standard deviations.
constexpr double median_second_difference = 1.652;
/// The 90th percentile of the same.
constexpr double high_second_difference = 4.029;

/// The best of many steps overfits a little, so the noise around it is multiplied by this factor.
constexpr double step_noise_margin = 1.25;

/// Keeps the score of identical repeats finite.
constexpr double min_noise = 1e-3;

/// With fewer runs, a rise cannot be separated from the noise.
constexpr std::size_t min_history = 4;

/// With fewer runs, no rise is significant.
constexpr std::size_t min_significant_history = 6;

/// From this many runs on, the history shows its noise better than the runs before a rise do.
constexpr std::size_t long_history = 12;

/// A level that is not at the start of the history needs this many runs. Fewer runs may have been fast by chance.
constexpr std::size_t min_later_level = 10;

/// The logarithms of the times of one case, or of a window of cases, in the runs that measured it.
struct TimeSeries {
    std::vector<std::size_t> runs;  ///< indexes into the history
    std::vector<double> values;
    double noise = 0;
    bool is_window = false;
};

/// A steady drift does not affect second differences, and a step makes only two of them large.
std::vector<double> second_differences(const std::vector<double>& values) {
    std::vector<double> differences;
    for (std::size_t i = 2; i < values.size(); ++i) {
        differences.push_back(std::abs(values[i] - 2 * values[i - 1] + values[i - 2]));
    }
    return differences;
}

/// The standard deviation around the two levels that fit best. There are at least three values.
double noise_around_a_step(const std::vector<double>& values) {
    const auto count = static_cast<double>(values.size());
    const double mean = std::reduce(values.begin(), values.end()) / count;
    double squares = 0;
    double explained = 0;
    double sum = 0;
    double before = 0;
    for (const double value : values) {
        squares += (value - mean) * (value - mean);
        sum += value - mean;
        if (++before < count) explained = std::max(explained, sum * sum * count / (before * (count - before)));
    }
    return std::sqrt(std::max(squares - explained, 0.0) / (count - 2));
}

/// Takes the smaller of two estimates. Second differences overestimate the noise of runs that alternate, and the fit of
/// a step overestimates it when there is drift or there are spikes.
double noise_in(const std::vector<double>& values) {
    // The median of two or three differences is mostly chance.
    if (values.size() < min_significant_history) return std::max(noise_around_a_step(values), min_noise);
    const double by_differences = lower_median(second_differences(values)) / median_second_difference;
    return std::max(std::min(by_differences, step_noise_margin * noise_around_a_step(values)), min_noise);
}

/// Estimates the noise from a high quantile of the second differences, which includes occasional moves between levels.
double noise_with_drift(const std::vector<double>& values) {
    std::vector<double> differences = second_differences(values);
    std::ranges::sort(differences);
    differences.resize(differences.size() - 2);  // the step itself
    return quantile(std::move(differences), 0.9) / high_second_difference;
}

std::vector<TimeSeries> series_of_cases(std::span<const TimedRun* const> history) {
    std::vector<TimeSeries> all;
    for (const auto& entry : history.back()->times_us) {
        TimeSeries series;
        for (std::size_t nth = 0; nth < history.size(); ++nth) {
            const auto found = history[nth]->times_us.find(entry.first);
            if (found == history[nth]->times_us.end()) continue;
            series.runs.push_back(nth);
            series.values.push_back(std::log(found->second));
        }
        if (series.runs.size() < min_history) continue;
        series.noise = noise_in(series.values);
        all.push_back(std::move(series));
    }
    return all;
}

/// For each run, the median over `cases` of its distance from that case's typical time.
TimeSeries series_of_window(std::span<const TimeSeries> cases) {
    std::map<std::size_t, std::vector<double>> distances;
    for (const TimeSeries& each : cases) {
        const double typical = lower_median(each.values);
        for (std::size_t i = 0; i < each.runs.size(); ++i) distances[each.runs[i]].push_back(each.values[i] - typical);
    }
    TimeSeries series{.is_window = true};
    for (auto& [run, own] : distances) {
        series.runs.push_back(run);
        series.values.push_back(lower_median(std::move(own)));
    }
    series.noise = noise_in(series.values);
    return series;
}

/// Adds a series for each window of cases. A single case shows a rise at one size, and a window shows a small rise at
/// many sizes.
std::vector<TimeSeries> with_windows(std::vector<TimeSeries> all) {
    std::vector<TimeSeries> windows;
    for (std::size_t first = 0; first < all.size(); first += window_cases) {
        const auto cases = std::span(all).subspan(first, std::min(window_cases, all.size() - first));
        windows.push_back(series_of_window(cases));
        // A few runs may underestimate the noise of one case.
        std::vector<double> noises;
        for (const TimeSeries& each : cases) noises.push_back(each.noise);
        const double usual = quantile(std::move(noises), 0.5);
        for (TimeSeries& each : cases) each.noise = std::max(each.noise, usual);
        windows.back().noise = std::max(windows.back().noise, usual / std::sqrt(cases.size()));
    }
    std::ranges::move(windows, std::back_inserter(all));
    return all;
}

/// The median of each value and its neighbours, which removes a spike and keeps a step.
std::vector<double> without_spikes(const std::vector<double>& values) {
    std::vector<double> smooth = values;
    smooth.front() = std::min(values[0], values[1]);
    for (std::size_t i = 1; i + 1 < values.size(); ++i) {
        smooth[i] =
            std::clamp(values[i], std::min(values[i - 1], values[i + 1]), std::max(values[i - 1], values[i + 1]));
    }
    return smooth;
}

/// The values of a series from `first` up to `end` are lower than those after them.
struct Rise {
    std::size_t first = 0;
    std::size_t end = 0;
    double level = HUGE_VAL;  ///< their mean
    double score = 0;
};

/// Returns the rise with the highest score among the first `count` values, from a level that is under `ceiling`. Its
/// score is 0 if no rise scores over `min_score`.
Rise clearest_rise(const TimeSeries& series, std::size_t count, double ceiling, double tolerance, double min_score) {
    const std::vector<double> smooth = without_spikes(series.values);
    std::vector<double> sums(smooth.size() + 1);
    std::partial_sum(smooth.begin(), smooth.end(), sums.begin() + 1);
    const auto mean = [&](std::size_t first, std::size_t end) {
        return (sums[end] - sums[first]) / static_cast<double>(end - first);
    };
    Rise best;
    const auto consider = [&](std::size_t first, std::size_t end) {
        const double level = mean(first, end);
        const double rise = mean(end, count) - level;
        if (level >= ceiling || rise <= tolerance) return;
        const double error =
            series.noise * std::sqrt(1 / static_cast<double>(end - first) + 1 / static_cast<double>(count - end));
        if (rise / error > std::max(best.score, min_score)) best = {first, end, level, rise / error};
    };
    for (std::size_t end = 1; end < count; ++end) {
        consider(0, end);
        // Lengths grow by a quarter, so that a history of thousands of runs is searched quickly.
        for (std::size_t length = min_later_level; length < end; length += length / 4) {
            consider(end - length, end);
        }
    }
    if (best.score == 0) return best;
    // A few fast runs can lower the mean, so the median must show the rise too.
    const auto level = std::span(series.values).subspan(best.first, best.end - best.first);
    const bool is_level = mean(best.end, count) - quantile({level.begin(), level.end()}, 0.5) > tolerance;
    return is_level ? best : Rise{};
}

std::vector<const TimedRun*> runs_in_order(const Sides& sides) {
    std::vector<const TimedRun*> history = sides.base;
    history.insert(history.end(), sides.fresh.begin(), sides.fresh.end());
    return history;
}

EarlierLevel clearest_level(const Sides& sides, double tolerance) {
    const std::vector<const TimedRun*> history = runs_in_order(sides);
    double best_score = 0;
    EarlierLevel before;
    for (const TimeSeries& series : with_windows(series_of_cases(history))) {
        const std::ptrdiff_t base_count =
            std::ranges::lower_bound(series.runs, sides.base.size()) - series.runs.begin();
        const double new_level = lower_median({series.values.begin() + base_count, series.values.end()});
        const std::size_t count = series.values.size();
        const double significant = significant_score(count);
        Rise rise = clearest_rise(series, count, new_level - tolerance, tolerance,
                                  series.is_window ? suspect_score(count) : significant);
        const double score = rise.score;
        if (score <= best_score) continue;
        for (Rise earlier = rise; earlier.end - earlier.first > 1;
             earlier = clearest_rise(series, rise.end, rise.level, tolerance, significant)) {
            rise = earlier;
        }
        const std::size_t first = series.runs[rise.first];
        const std::size_t end = std::min(series.runs[rise.end], sides.base.size());
        if (first >= end) continue;
        best_score = score;
        const auto runs = std::span(history).subspan(first, end - first);
        before.runs.assign(runs.begin(), runs.end());
        before.is_significant =
            score > significant && count >= min_significant_history && runs.size() > 1 && rise.end - rise.first > 1;
    }
    return before;
}

}  // namespace

EarlierLevel level_before_the_rise(const Sides& sides, double tolerance_percent) {
    const double tolerance = std::log1p(tolerance_percent / 100);
    EarlierLevel level = clearest_level(sides, tolerance);
    if (level.runs.size() != 1 || sides.base.size() == 1) return level;
    // One fast run must not hide a later rise that is significant.
    Sides others = sides;
    std::erase(others.base, level.runs.front());
    const EarlierLevel later = clearest_level(others, tolerance);
    return later.is_significant ? later : level;
}

std::optional<double> run_noise_in(const Sides& sides) {
    const std::vector<TimeSeries> cases = series_of_cases(runs_in_order(sides));
    if (cases.empty()) return {};
    const TimeSeries whole_runs = series_of_window(cases);
    if (whole_runs.values.size() < long_history) return {};
    return std::max(whole_runs.noise, noise_with_drift(whole_runs.values));
}

Onset onset_of(std::span<const TimedRun* const> history, std::span<const ComparedCase* const> slower) {
    std::vector<double> new_rises;
    std::vector<double> noises;
    for (const ComparedCase* each : slower) {
        new_rises.push_back(std::log(each->new_us / each->base_us));
        noises.push_back(std::log1p(each->noise_percent.value_or(0) / 100));
    }
    const double new_rise = lower_median(std::move(new_rises));
    const double margin = std::min(
        std::max(std::log1p(default_tolerance_percent / 100), 2 * lower_median(std::move(noises))), new_rise / 2);

    // Each index is the one from which the matching runs have the largest majority, so one outlier does not move it.
    Onset onset{history.size() - 1, history.size() - 1};
    int slow_majority = 0;
    int level_majority = 0;
    for (std::size_t nth = history.size(); nth-- > 0;) {
        std::vector<double> rises;
        for (const ComparedCase* each : slower) {
            const auto found = history[nth]->times_us.find(each->which);
            if (found != history[nth]->times_us.end()) rises.push_back(std::log(found->second / each->base_us));
        }
        if (rises.empty()) continue;
        const double rise = lower_median(std::move(rises));
        const auto count = [nth](bool fits, int& majority, std::size_t& place) {
            majority += fits ? 1 : -1;
            if (majority <= 0) return;
            majority = 0;
            place = nth;
        };
        count(rise > margin, slow_majority, onset.first_slow);
        count(std::abs(rise - new_rise) <= margin, level_majority, onset.first_of_level);
    }
    return onset;
}

}  // namespace rollcall
