#include "tuning/search/paired_times.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rollcall::tuning {
namespace {

/// The test needs the fewest pairs for a candidate that wins this share of them.
constexpr double expected_wins = 0.9;
constexpr int least_pairs = 6;
constexpr int most_pairs = 30;

struct TrimmedMean {
    double mean = 0;
    double standard_error = 0;
};

/// Leaves out a quarter of the values at each end. The error is Tukey and McLaughlin's, from the winsorised values.
TrimmedMean trimmed_mean_of_logs(std::vector<double> values) {
    for (double& value : values) value = std::log(value);
    std::ranges::sort(values);
    const auto count = std::ssize(values);
    const auto cut = count / 4;
    const auto kept = static_cast<double>(count - 2 * cut);
    const double mean = std::accumulate(values.begin() + cut, values.end() - cut, 0.0) / kept;
    if (kept < 2) return {mean};

    std::fill_n(values.begin(), cut, values[cut]);
    std::fill_n(values.end() - cut, cut, values[count - cut - 1]);
    const double centre = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(count);
    double squares = 0;
    for (const double value : values) squares += (value - centre) * (value - centre);
    return {mean, std::sqrt(squares / (kept * (kept - 1)))};
}

}  // namespace

GainEstimate estimate_gain(const PairedTimes& times) {
    std::vector<double> ratios(times.pairs());
    for (int i = 0; i < times.pairs(); ++i) ratios[i] = times.default_us[i] / times.candidate_us[i];
    const TrimmedMean log_ratio = trimmed_mean_of_logs(ratios);
    const double ratio = std::exp(log_ratio.mean);
    const double default_us = std::exp(trimmed_mean_of_logs(times.default_us).mean);
    return {100 * (ratio - 1), 100 * ratio * log_ratio.standard_error, default_us};
}

Confirmation judge_pairs(const PairedTimes& times, double tolerance_percent, double false_alarm_rate) {
    if (times.pairs() < least_pairs) return Confirmation::undecided;
    // The likelihood ratio against a fair coin, and the same if every remaining pair were won.
    double evidence = 1;
    for (int i = 0; i < times.pairs(); ++i)
        evidence *= 2 * (times.candidate_us[i] < times.default_us[i] ? expected_wins : 1 - expected_wins);
    const double most_evidence = evidence * std::pow(2 * expected_wins, most_pairs - times.pairs());

    const GainEstimate gain = estimate_gain(times);
    if (evidence * false_alarm_rate >= 1 && gain.gain_percent > std::max(tolerance_percent, 2 * gain.noise_percent))
        return Confirmation::confirmed;
    const bool is_too_small = gain.gain_percent + gain.noise_percent <= tolerance_percent;
    if (is_too_small || most_evidence * false_alarm_rate < 1 || times.pairs() >= most_pairs)
        return Confirmation::rejected;
    return Confirmation::undecided;
}

}  // namespace rollcall::tuning
