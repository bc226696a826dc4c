#include "programs/fabric/search/speeds.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

namespace rollcall::locate {

Speeds::Speeds(const Ledger& ledger, const std::vector<std::vector<int>>& kinds, const NormOptions& options)
    : ledger_(ledger),
      tolerance_(options.tolerance),
      residuals_(ledger.matches().size(), std::numeric_limits<double>::quiet_NaN()),
      ceilings_(ledger.size(), std::numeric_limits<double>::infinity()),
      standings_(ledger.size(), Standing::unjudged) {
    std::vector<std::vector<int>> matches(kinds.size());
    for (int m = 0; m < std::ssize(ledger.matches()); ++m) {
        const Match& match = ledger.matches()[m];
        const int kind = ledger[match.a].kind;
        if (match.is_measured() && kind == ledger[match.b].kind) matches[kind].push_back(m);
    }
    for (std::size_t kind = 0; kind < kinds.size(); ++kind) judge_kind(kinds[kind], matches[kind], options);
}

void Speeds::judge_kind(std::span<const int> entrants, std::span<const int> matches, const NormOptions& options) {
    const Norm& norm = norms_.emplace_back(find_norm(ledger_, entrants, matches, options, residuals_));

    std::vector<int> doubtful;
    std::vector<double> own;
    for (const int entrant : entrants) {
        own.clear();
        for (const int m : ledger_.matches_of(entrant)) {
            if (!std::isnan(residuals_[m])) own.push_back(residuals_[m]);
        }
        if (own.empty()) continue;
        ceilings_[entrant] = ceiling_of(own, norm.noise);
        standings_[entrant] = ceilings_[entrant] <= sure_tolerances * tolerance_ ? Standing::cleared : Standing::open;
        if (own[own.size() / 2] < -tolerance_) doubtful.push_back(entrant);
    }

    std::vector<double> disturbances;
    for (const int m : matches) {
        const double slowdown = -residuals_[m];
        if (slowdown <= Scales::outlier_deviations * norm.noise) continue;
        const Match& match = ledger_.matches()[m];
        const auto is_beyond_suspicion = [&](int end) {
            return ceilings_[end] <= slowdown && !std::ranges::binary_search(doubtful, end);
        };
        if (is_beyond_suspicion(match.a) && is_beyond_suspicion(match.b)) disturbances.push_back(-slowdown);
    }
    const Scales& scales = scales_.emplace_back(norm.noise, tolerance_, disturbances, norm.samples);

    weigh_the_doubtful(doubtful, scales);
}

void Speeds::weigh_the_doubtful(std::span<const int> doubtful, const Scales& scales) {
    const double log_odds_to_look_again = std::max(3.0, std::log(ledger_.size()) - 1);
    constexpr double log_odds_in_bad_company = 5;
    std::map<int, int> slow_ports;  // by node
    std::vector<int> likely;
    std::vector<Testimony> testimony;
    for (const int entrant : doubtful) {
        testimony.clear();
        for (const int m : ledger_.matches_of(entrant)) {
            const int partner = ledger_.matches()[m].other(entrant);
            if (!std::isnan(residuals_[m])) testimony.push_back({residuals_[m], partner, ceilings_[partner]});
        }
        const Weight weight = scales.weigh(testimony);
        if (weight.log_odds > log_odds_to_look_again) standings_[entrant] = Standing::open;
        if (!weight.has_two_partners) continue;
        if (is_beyond_doubt(weight)) {
            standings_[entrant] = Standing::slow;
            ++slow_ports[ledger_[entrant].port.node];
        } else if (weight.log_odds > log_odds_in_bad_company) {
            likely.push_back(entrant);
        }
    }
    // One more slow port is no surprise on a node that has several, so it needs less proof.
    for (const int entrant : likely) {
        if (slow_ports[ledger_[entrant].port.node] >= 3) standings_[entrant] = Standing::slow;
    }
}

/// The more parts there are, the worse the unluckiest healthy one looks.
bool Speeds::is_beyond_doubt(const Weight& weight) const {
    constexpr double false_blame = 0.001;
    return weight.witnesses >= 3 && weight.log_odds > std::log(ledger_.size() / false_blame);
}

bool Speeds::is_outlier(int match) const {
    const double size = std::abs(residuals_[match]);
    if (!(size > 2 * tolerance_)) return false;
    // A fast one is followed at any round, so chance must all but never give one.
    const double deviations = Scales::outlier_deviations * (residuals_[match] > 0 ? 1.5 : 1);
    return size > deviations * norms_[ledger_[ledger_.matches()[match].a].kind].noise;
}

bool Speeds::are_ends_sound(int match) const {
    const auto is_sound = [&](int end) {
        return standings_[end] == Standing::cleared && ceilings_[end] <= -0.75 * residuals_[match];
    };
    return is_sound(ledger_.matches()[match].a) && is_sound(ledger_.matches()[match].b);
}

bool Speeds::are_slow(std::span<const int> matches) const {
    std::vector<Testimony> testimony;
    for (const int m : matches) {
        if (!std::isnan(residuals_[m])) testimony.push_back({.residual = residuals_[m]});
    }
    if (testimony.empty()) return false;
    return is_beyond_doubt(scales_[ledger_[ledger_.matches()[matches.front()].a].kind].weigh(testimony));
}

}  // namespace rollcall::locate
