#include "programs/fabric/search/shared_causes.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/quantile.hpp"

namespace rollcall::locate {

std::vector<Fault> slow_rails(const Ledger& ledger, const Speeds& speeds, std::span<const int> entrants,
                              double tolerance) {
    const Norm& norm = speeds.norm(ledger[entrants.front()].kind);
    if (norm.offsets.empty()) return {};
    std::map<int, std::vector<int>> rails;
    for (const int entrant : entrants) {
        if (speeds.standing(entrant) != Standing::unjudged) rails[ledger[entrant].port.rail].push_back(entrant);
    }
    double top = 0;
    for (const auto& [route, offset] : norm.offsets) top = std::max(top, offset);

    // Three standard errors of the difference between two 95th percentiles.
    const double each = std::min(norm.samples, 2048) / static_cast<double>(rails.size());
    const double margin = 3 * std::numbers::sqrt2 * norm.noise * std::min(0.6, 2.1 / std::sqrt(each));
    std::vector<Fault> faults;
    for (const auto& [rail, members] : rails) {
        const auto found = norm.offsets.find({rail, rail});
        const double offset = found == norm.offsets.end() ? 0 : found->second;
        if (top - offset <= tolerance + margin) continue;
        faults.push_back({.claim = members.size() == 2 ? Claim::either : Claim::common,
                          .symptom = Symptom::slow,
                          .ports = ledger.ports_of(members),
                          .rate = std::exp(norm.level + offset),
                          .expected = std::exp(norm.level + top),
                          .noise = norm.noise,
                          .evidence = ledger.trials_of(ledger.matches_of(members.front()))});
    }
    return faults;
}

std::vector<Fault> under_limit(const Ledger& ledger, const Speeds& speeds, std::span<const int> entrants,
                               double limit) {
    const double least = std::log(limit);
    std::vector<double> middles(ledger.size(), std::nan(""));
    std::vector<std::vector<int>> evidence(ledger.size());
    std::vector<int> under;
    std::vector<int> untested;
    std::size_t judged = 0;
    for (const int entrant : entrants) {
        std::vector<double> own;
        for (const int m : ledger.matches_of(entrant)) {
            const Match& match = ledger.matches()[m];
            if (!match.is_measured() || speeds.standing(match.other(entrant)) == Standing::slow) continue;
            own.push_back(match.speed);
            evidence[entrant].push_back(m);
        }
        if (own.empty() && speeds.standing(entrant) == Standing::unjudged) untested.push_back(entrant);
        if (own.empty()) continue;
        ++judged;
        middles[entrant] = quantile(std::move(own), 0.5);
        if (middles[entrant] < least) under.push_back(entrant);
    }

    std::vector<Fault> faults;
    if (!untested.empty()) faults.push_back({.claim = Claim::untested, .ports = ledger.ports_of(untested)});
    if (under.empty()) return faults;

    // With a limit near the usual rate, the unluckiest of many healthy ones misses it every time.
    constexpr double false_blame = 0.001;
    const Norm& norm = speeds.norm(ledger[under.front()].kind);
    const double by_chance = norm.noise * std::sqrt(2 * std::log(static_cast<double>(judged) / false_blame));
    // One is named only if it never reached the limit, with two partners that do, in a cluster where most do.
    const auto stands_alone = [&](int entrant) {
        if ((norm.level - middles[entrant]) * std::sqrt(evidence[entrant].size()) <= by_chance) return false;
        std::vector<int> witnesses;
        for (const int m : evidence[entrant]) {
            const Match& match = ledger.matches()[m];
            if (match.speed >= least) return false;
            if (middles[match.other(entrant)] >= least) witnesses.push_back(match.other(entrant));
        }
        return 2 * under.size() < judged &&
               std::ranges::count(witnesses, witnesses.empty() ? -1 : witnesses[0]) < std::ssize(witnesses);
    };
    Fault shared{.claim = Claim::common, .symptom = Symptom::under_limit, .expected = limit, .noise = norm.noise};
    std::vector<double> shared_speeds;
    for (const int entrant : under) {
        if (stands_alone(entrant)) {
            faults.push_back({.symptom = Symptom::under_limit,
                              .ports = {ledger[entrant].port},
                              .rate = std::exp(middles[entrant]),
                              .expected = limit,
                              .evidence = ledger.trials_of(evidence[entrant])});
        } else {
            shared.ports.push_back(ledger[entrant].port);
            shared_speeds.push_back(middles[entrant]);
        }
    }
    if (shared_speeds.empty()) return faults;
    shared.rate = std::exp(quantile(std::move(shared_speeds), 0.5));
    if (2 * under.size() < judged && norm.level - std::log(shared.rate) <= by_chance) shared.claim = Claim::unclear;
    faults.push_back(std::move(shared));
    return faults;
}

}  // namespace rollcall::locate
