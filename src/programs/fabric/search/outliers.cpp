#include "programs/fabric/search/outliers.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace rollcall::locate {
namespace {

/// The `most` pairs of `matches` that are furthest from the norm. Those of `late_round` give way to their equals, since
/// an inquiry into them makes the search longer.
std::vector<Pair> furthest_pairs(const Ledger& ledger, const Speeds& speeds, std::vector<int> matches, std::size_t most,
                                 int late_round) {
    std::ranges::sort(matches, std::greater{}, [&](int m) {
        return std::abs(speeds.residual(m)) * (ledger.matches()[m].round == late_round ? 0.7 : 1);
    });
    std::vector<Pair> pairs;
    std::set<Pair> seen;
    for (const int m : matches) {
        const Pair pair{ledger.matches()[m].a, ledger.matches()[m].b};
        if (pairs.size() < most && seen.insert(pair).second) pairs.push_back(pair);
    }
    return pairs;
}

/// The pair's measured matches, if all stand out to the side of `sign`.
std::vector<int> unrefuted(const Ledger& ledger, const Speeds& speeds, const Pair& pair, double sign) {
    std::vector<int> matches = ledger.matches_of(pair);
    std::erase_if(matches, [&](int m) { return !ledger.matches()[m].is_measured(); });
    const auto stands_out = [&](int m) { return speeds.is_outlier(m) && speeds.residual(m) * sign > 0; };
    return std::ranges::all_of(matches, stands_out) ? matches : std::vector<int>{};
}

}  // namespace

Outliers follow_outliers(const Ledger& ledger, const Speeds& speeds, const OutlierRules& rules) {
    constexpr std::size_t most_followed = 8;
    constexpr std::size_t times_for_slow = 4;
    const std::size_t least_matches = rules.may_start ? 1 : 2;
    const int late_round = rules.survey_rounds - 1;
    Outliers found;
    std::vector<int> slow;
    std::vector<int> fast;
    for (int m = 0; m < std::ssize(ledger.matches()); ++m) {
        const Match& match = ledger.matches()[m];
        if (!speeds.is_outlier(m) || !rules.is_built_alike[ledger[match.a].kind]) continue;
        if (speeds.residual(m) < 0 && !speeds.are_ends_sound(m)) continue;
        if (speeds.residual(m) < 0) ++found.dips;
        if (match.round < rules.survey_rounds) (speeds.residual(m) < 0 ? slow : fast).push_back(m);
    }

    for (const Pair& pair :
         furthest_pairs(ledger, speeds, slow, rules.follows_all ? slow.size() : most_followed, late_round)) {
        const std::vector<int> matches = unrefuted(ledger, speeds, pair, -1);
        if (matches.size() < least_matches) continue;
        const bool is_proven = matches.size() >= times_for_slow;
        if (!is_proven) found.retries.push_back(pair);
        if (matches.size() == 1 && !rules.follows_all) continue;
        found.dips -= static_cast<int>(matches.size());
        const int ends[] = {pair.first, pair.second};
        found.faults.push_back(speed_fault(is_proven ? Claim::link : Claim::unclear, ledger, speeds, ends, matches));
    }
    for (const Pair& pair : furthest_pairs(ledger, speeds, fast, rules.follows_fast ? 1 : 0, late_round)) {
        const std::vector<int> matches = unrefuted(ledger, speeds, pair, 1);
        if (matches.empty()) continue;
        if (matches.size() < 2) {
            found.fast = pair;
            continue;
        }
        std::vector<int> rest;
        for (int entrant = 0; entrant < ledger.size(); ++entrant) {
            const bool is_peer = ledger[entrant].kind == ledger[pair.first].kind;
            if (is_peer && entrant != pair.first && entrant != pair.second) rest.push_back(entrant);
        }
        Fault& fault = found.faults.emplace_back(speed_fault(Claim::common, ledger, speeds, rest, matches));
        std::swap(fault.rate, fault.expected);
    }
    return found;
}

Fault speed_fault(Claim claim, const Ledger& ledger, const Speeds& speeds, std::span<const int> entrants,
                  std::vector<int> matches) {
    std::erase_if(matches, [&](int m) { return std::isnan(speeds.residual(m)); });
    Fault fault{.claim = claim,
                .symptom = claim == Claim::unclear ? Symptom::none : Symptom::slow,
                .ports = ledger.ports_of(entrants),
                .noise = speeds.norm(ledger[entrants.front()].kind).noise,
                .evidence = ledger.trials_of(matches)};
    if (matches.empty()) return fault;
    const auto middle = matches.begin() + std::ssize(matches) / 2;
    std::ranges::nth_element(matches, middle, {}, [&](int m) { return speeds.residual(m); });
    fault.rate = std::exp(ledger.matches()[*middle].speed);
    fault.expected = fault.rate / std::exp(speeds.residual(*middle));
    return fault;
}

}  // namespace rollcall::locate
