#include "programs/fabric/search/norm.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/quantile.hpp"

namespace rollcall::locate {
namespace {

/// More would not make an estimate noticeably better.
constexpr std::size_t enough_samples = 2048;

/// Odd, so that a sample does not keep to one rail.
std::size_t stride_for(std::size_t count) { return (count / enough_samples) | 1; }

struct Spread {
    double middle = 0;
    double deviation = 0;
};

Spread median_and_mad(std::vector<double> values) {
    constexpr double deviations_per_mad = 1.4826;
    const double middle = quantile(values, 0.5);
    for (double& value : values) value = std::abs(value - middle);
    return {middle, deviations_per_mad * quantile(std::move(values), 0.5)};
}

/// Of the values within three deviations of `start`.
Spread trimmed(const std::vector<double>& values, const Spread& start) {
    constexpr double lost_by_trimming = 0.9866;
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (const double value : values) {
        const double away = value - start.middle;
        if (std::abs(away) > 3 * start.deviation) continue;
        ++count;
        sum += away;
        squares += away * away;
    }
    if (count < 2) return start;
    const double variance = std::max(0.0, squares - sum * sum / count) / (count - 1);
    return {start.middle + sum / count, std::sqrt(variance) / lost_by_trimming};
}

Pair route_of(const Ledger& ledger, const Match& match) {
    return std::minmax(ledger[match.a].port.rail, ledger[match.b].port.rail);
}

/// Routes are compared by their fastest matches, since no fault makes one faster.
std::map<Pair, double> find_offsets(const Ledger& ledger, std::span<const int> matches, const NormOptions& options) {
    struct Route {
        std::vector<double> speeds;
        int first_node = -1;
        bool has_two_nodes = false;  ///< else its speed says nothing of how the hosts are built
    };
    std::map<Pair, Route> routes;
    for (std::size_t i = 0, stride = stride_for(matches.size()); i < matches.size(); i += stride) {
        const Match& match = ledger.matches()[matches[i]];
        Route& route = routes[route_of(ledger, match)];
        if (route.speeds.empty()) route.first_node = ledger[match.a].port.node;
        route.has_two_nodes |= ledger[match.b].port.node != route.first_node;
        route.speeds.push_back(match.speed);
    }
    std::map<Pair, double> offsets;
    std::vector<double> tops;
    for (auto& [rails, route] : routes) {
        if (route.speeds.size() < options.least_for_offset || !route.has_two_nodes) continue;
        tops.push_back(offsets[rails] = quantile(std::move(route.speeds), 0.95));
    }
    if (tops.empty()) return {};
    const double usual = quantile(std::move(tops), 0.5);
    for (auto& [route, top] : offsets) top -= usual;
    std::erase_if(offsets, [&](const auto& each) { return std::abs(each.second) <= options.tolerance; });
    return offsets;
}

/// One slow host in four spoils half the matches, which defeats their median. It is still only a quarter of the
/// entrants, so those are sifted first, by their best matches.
std::vector<double> among_the_fit(const Ledger& ledger, std::span<const int> entrants, std::span<const int> matches,
                                  const std::vector<double>& speeds, double tolerance) {
    constexpr double none = -std::numeric_limits<double>::infinity();
    const auto best_of = [&](int entrant) {
        double best = none;
        for (const int m : ledger.matches_of(entrant)) best = std::fmax(best, speeds[m]);
        return best;
    };
    std::vector<double> bests;
    for (const std::size_t stride : {stride_for(entrants.size()), std::size_t{1}}) {
        for (std::size_t i = 0; i < entrants.size(); i += stride) {
            if (const double best = best_of(entrants[i]); best > none) bests.push_back(best);
        }
        if (!bests.empty()) break;
    }
    const Spread usual = median_and_mad(bests);
    const double upper_deviation = quantile(std::move(bests), 0.84) - usual.middle;  // which no slow one widens
    const double least = usual.middle - std::max(tolerance, 2.5 * std::min(usual.deviation, upper_deviation));

    std::vector<double> kept;
    for (const std::size_t stride : {stride_for(matches.size()), std::size_t{1}}) {
        for (std::size_t i = 0; i < matches.size(); i += stride) {
            const Match& match = ledger.matches()[matches[i]];
            if (best_of(match.a) >= least && best_of(match.b) >= least) kept.push_back(speeds[matches[i]]);
        }
        if (!kept.empty()) break;
    }
    return kept;
}

}  // namespace

Norm find_norm(const Ledger& ledger, std::span<const int> entrants, std::span<const int> matches,
               const NormOptions& options, std::vector<double>& residuals) {
    if (matches.empty()) return {};
    Norm norm{.offsets = find_offsets(ledger, matches, options)};
    for (const int m : matches) {
        const Match& match = ledger.matches()[m];
        const auto offset = norm.offsets.empty() ? norm.offsets.end() : norm.offsets.find(route_of(ledger, match));
        residuals[m] = match.speed - (offset == norm.offsets.end() ? 0 : offset->second);
    }

    const std::vector<double> fit = among_the_fit(ledger, entrants, matches, residuals, options.tolerance);
    norm.samples = static_cast<int>(fit.size() * stride_for(matches.size()));
    // Healthy parts may differ by the tolerance, however well each repeats itself. And a few samples may agree by luck.
    const double least_noise = options.tolerance * std::clamp(std::sqrt(8.0 / norm.samples), 0.25, 1.4);
    Spread spread = median_and_mad(fit);
    for (int pass = 0; pass < 3; ++pass)
        spread = trimmed(fit, {spread.middle, std::max(spread.deviation, least_noise)});

    norm.level = spread.middle;
    norm.noise = std::max(spread.deviation * (1 + 2 / std::sqrt(norm.samples)), least_noise);
    for (const int m : matches) residuals[m] -= norm.level;
    return norm;
}

}  // namespace rollcall::locate
