#include "history/trend.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/quantile.hpp"

namespace rollcall {
namespace {

constexpr std::size_t max_trend_runs = 60;
constexpr std::size_t min_trend_runs = 8;
constexpr std::size_t min_change_percent = 2;

double median_of(std::span<const double> values) {
    const std::vector<double> copy(values.begin(), values.end());
    return (lower_median(copy) + quantile(copy, 0.5)) / 2;
}

/// The standard deviation of one run. It comes from the steps between runs, so that a slope or a drop adds little.
double noise_of(std::span<const double> ratios) {
    std::vector<double> steps;
    for (std::size_t i = 1; i < ratios.size(); ++i) steps.push_back(ratios[i] - ratios[i - 1]);
    const double slope = median_of(steps);
    for (double& step : steps) step = std::abs(step - slope);
    // For normal noise, three steps in four are within 1.63 standard deviations.
    return quantile(steps, 0.75) / 1.63;
}

}  // namespace

std::optional<PeerTrend> peer_trend_of(std::span<const double> ratios) {
    if (ratios.empty()) return std::nullopt;
    ratios = ratios.last(std::min(ratios.size(), max_trend_runs));
    const std::size_t runs = ratios.size();
    const auto recent = ratios.last(std::min<std::size_t>(runs, 3));
    PeerTrend trend{.runs = static_cast<std::int64_t>(runs), .latest = ratios.back(), .recent = median_of(recent)};
    if (runs < min_trend_runs) return trend;

    const std::vector<double> older(ratios.begin(), ratios.begin() + static_cast<std::ptrdiff_t>(runs / 2));
    const double earlier = median_of(older);
    // Few runs give a poor estimate of the noise, so they must show a larger change.
    const double deviations = 2 + 24 / static_cast<double>(runs);
    const double margin = std::max(earlier * min_change_percent / 100, deviations * noise_of(ratios));
    const auto [lowest, highest] = std::ranges::minmax(recent);
    trend.earlier = earlier;
    trend.direction = PeerTrend::steady;
    // A host that has always had some slow runs is not falling when a few of them come together.
    if (highest < std::min(earlier - margin, quantile(older, 0.05))) trend.direction = PeerTrend::falling;
    if (lowest > std::max(earlier + margin, quantile(older, 0.95))) trend.direction = PeerTrend::rising;
    return trend;
}

}  // namespace rollcall
