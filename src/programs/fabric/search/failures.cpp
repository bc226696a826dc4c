#include "programs/fabric/search/failures.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace rollcall::locate {
namespace {

class Inquest {
public:
    Inquest(const Ledger& ledger, const std::vector<bool>& is_out) : ledger_(ledger) {
        for (const Match& match : ledger.matches()) {
            if (match.is_measured() || is_out[match.a] || is_out[match.b]) continue;
            unexplained_[match.a].insert(match.b);
            unexplained_[match.b].insert(match.a);
        }
    }

    bool is_over() const { return unexplained_.empty(); }

    /// Those that never work, though two of their partners do.
    void condemn_the_broken() {
        condemn_if([&](int entrant, int partner) { return !works(entrant) && works(partner); });
    }

    /// Those that sometimes work, but have failed with two partners that fail with nobody else.
    void condemn_the_erratic() {
        condemn_if(
            [&](int /*entrant*/, int partner) { return works(partner) && unexplained_.at(partner).size() == 1; });
    }

    /// A pool in which nothing works has no witness, so more rounds would only wait out more hangs.
    void give_up_on(std::vector<int> pool) {
        std::erase_if(pool, [&](int entrant) { return !unexplained_.contains(entrant); });
        const std::size_t enough = std::clamp<std::size_t>(pool.size(), 2, 3);
        std::vector<int> matches;
        for (const int entrant : pool) {
            const std::span<const int> own = ledger_.matches_of(entrant);
            if (works(entrant) || own.size() < enough) return;
            matches.insert(matches.end(), own.begin(), own.end());
        }
        if (pool.size() < 2) return;
        report(pool.size() == 2 ? Claim::either : Claim::common, pool, matches, false);
        for (const int entrant : pool) condemn(entrant);
    }

    Failures follow_the_rest() && {
        for (const auto& [entrant, partners] : unexplained_) {
            if (!works(entrant)) found_.suspects.push_back(entrant);
            for (const int partner : partners) {
                if (entrant < partner) follow({entrant, partner});
            }
        }
        return std::move(found_);
    }

private:
    bool works(int entrant) const { return any_measured(ledger_.matches_of(entrant)); }

    bool any_measured(std::span<const int> matches) const {
        return std::ranges::any_of(matches, [&](int m) { return ledger_.matches()[m].is_measured(); });
    }

    void condemn_if(const auto& is_witness) {
        std::map<int, std::vector<int>> guilty;
        for (const auto& [accused, partners] : unexplained_) {
            std::vector<int> matches;
            int witnesses = 0;
            for (const int partner : partners) {
                if (!is_witness(accused, partner)) continue;
                ++witnesses;
                std::ranges::copy(ledger_.matches_of({accused, partner}), std::back_inserter(matches));
            }
            if (witnesses >= 2) guilty[accused] = matches;
        }
        for (const auto& [entrant, matches] : guilty) {
            report(Claim::part, {entrant}, matches, works(entrant));
            condemn(entrant);
        }
    }

    void condemn(int entrant) {
        found_.condemned.push_back(entrant);
        const auto own = unexplained_.extract(entrant);
        if (own.empty()) return;
        for (const int partner : own.mapped()) {
            unexplained_[partner].erase(entrant);
            if (unexplained_[partner].empty()) unexplained_.erase(partner);
        }
    }

    void follow(const Pair& pair) {
        const std::vector<int> matches = ledger_.matches_of(pair);
        const bool has_passed = any_measured(matches);
        const bool both_work = works(pair.first) && works(pair.second);
        const bool is_placed = both_work && (has_passed || matches.size() > 1);
        report(is_placed ? Claim::link : Claim::either, {pair.first, pair.second}, matches, has_passed);
        if (is_placed) {
            found_.banned.push_back(pair);
        } else if (both_work) {
            found_.retries.push_back(pair);
        }
    }

    void report(Claim claim, const std::vector<int>& entrants, const std::vector<int>& matches, bool also_works) {
        Outcome worst = Outcome::failed;
        for (const int m : matches) worst = std::max(worst, ledger_.matches()[m].outcome);
        found_.faults.push_back(
            {.claim = claim,
             .symptom = also_works && worst != Outcome::corrupt ? Symptom::flaky : symptom_of(worst),
             .ports = ledger_.ports_of(entrants),
             .evidence = ledger_.trials_of(matches)});
    }

    const Ledger& ledger_;
    std::map<int, std::set<int>> unexplained_;  ///< for each entrant, those that it has failed with
    Failures found_;
};

}  // namespace

Failures judge_failures(const Ledger& ledger, const std::vector<std::vector<int>>& pools,
                        const std::vector<bool>& is_out) {
    Inquest inquest(ledger, is_out);
    if (inquest.is_over()) return {};
    inquest.condemn_the_broken();
    inquest.condemn_the_erratic();
    for (const std::vector<int>& pool : pools) inquest.give_up_on(pool);
    return std::move(inquest).follow_the_rest();
}

}  // namespace rollcall::locate
