#include "programs/fabric/search/failures.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace rollcall::search {
namespace {

class FailureAnalysis {
public:
    FailureAnalysis(const StageHistory& history, const std::vector<bool>& is_withdrawn) : history_(history) {
        for (const PairResult& result : history.results()) {
            if (result.is_measured() || is_withdrawn[result.a] || is_withdrawn[result.b]) continue;
            unexplained_[result.a].insert(result.b);
            unexplained_[result.b].insert(result.a);
        }
    }

    bool is_over() const { return unexplained_.empty(); }

    /// Blames each candidate that never works, although two of its partners work with others.
    void blame_always_failing() {
        blame_if([&](int candidate, int partner) { return !works(candidate) && works(partner); });
    }

    /// Blames each candidate that has failed with two partners that fail with no one else.
    void blame_intermittent() {
        blame_if(
            [&](int /*candidate*/, int partner) { return works(partner) && unexplained_.at(partner).size() == 1; });
    }

    /// If no member of a peer set works, there is no healthy partner to test with, and more rounds would only wait for
    /// more timeouts.
    void give_up_if_none_works(std::vector<int> peer_set) {
        std::erase_if(peer_set, [&](int candidate) { return !unexplained_.contains(candidate); });
        const std::size_t enough = std::clamp<std::size_t>(peer_set.size(), 2, 3);
        std::vector<int> results;
        for (const int candidate : peer_set) {
            const std::span<const int> own = history_.results_of(candidate);
            if (works(candidate) || own.size() < enough) return;
            results.insert(results.end(), own.begin(), own.end());
        }
        if (peer_set.size() < 2) return;
        report(peer_set.size() == 2 ? Conclusion::either_end : Conclusion::common_cause, peer_set, results, false);
        for (const int candidate : peer_set) mark_faulty(candidate);
    }

    Failures report_remaining_pairs() && {
        for (const auto& [candidate, partners] : unexplained_) {
            if (!works(candidate)) found_.suspects.push_back(candidate);
            for (const int partner : partners) {
                if (candidate < partner) report_pair({candidate, partner});
            }
        }
        return std::move(found_);
    }

private:
    bool works(int candidate) const { return any_measured(history_.results_of(candidate)); }

    bool any_measured(std::span<const int> results) const {
        return std::ranges::any_of(results, [&](int r) { return history_.results()[r].is_measured(); });
    }

    void blame_if(const auto& implicates) {
        std::map<int, std::vector<int>> to_blame;
        for (const auto& [candidate, partners] : unexplained_) {
            std::vector<int> results;
            int implicating = 0;
            for (const int partner : partners) {
                if (!implicates(candidate, partner)) continue;
                ++implicating;
                std::ranges::copy(history_.results_of({candidate, partner}), std::back_inserter(results));
            }
            if (implicating >= 2) to_blame[candidate] = results;
        }
        for (const auto& [candidate, results] : to_blame) {
            report(Conclusion::part, {candidate}, results, works(candidate));
            mark_faulty(candidate);
        }
    }

    void mark_faulty(int candidate) {
        found_.faulty.push_back(candidate);
        const auto own = unexplained_.extract(candidate);
        if (own.empty()) return;
        for (const int partner : own.mapped()) {
            unexplained_[partner].erase(candidate);
            if (unexplained_[partner].empty()) unexplained_.erase(partner);
        }
    }

    void report_pair(const Pair& pair) {
        const std::vector<int> results = history_.results_of(pair);
        const bool has_passed = any_measured(results);
        const bool both_work = works(pair.first) && works(pair.second);
        const bool is_placed = both_work && (has_passed || results.size() > 1);
        report(is_placed ? Conclusion::link : Conclusion::either_end, {pair.first, pair.second}, results, has_passed);
        if (is_placed) {
            found_.banned.push_back(pair);
        } else if (both_work) {
            found_.retries.push_back(pair);
        }
    }

    void report(Conclusion conclusion, const std::vector<int>& candidates, const std::vector<int>& results,
                bool also_works) {
        Outcome worst = Outcome::failed;
        for (const int r : results) worst = std::max(worst, history_.results()[r].outcome);
        found_.faults.push_back(
            {.conclusion = conclusion,
             .symptom = also_works && worst != Outcome::corrupt ? Symptom::flaky : symptom_of(worst),
             .ports = history_.ports_of(candidates),
             .evidence = history_.trials_of(results)});
    }

    const StageHistory& history_;
    std::map<int, std::set<int>> unexplained_;  ///< for each candidate, the partners that it has failed with
    Failures found_;
};

}  // namespace

Failures judge_failures(const StageHistory& history, const std::vector<std::vector<int>>& peer_sets,
                        const std::vector<bool>& is_withdrawn) {
    FailureAnalysis analysis(history, is_withdrawn);
    if (analysis.is_over()) return {};
    analysis.blame_always_failing();
    analysis.blame_intermittent();
    for (const std::vector<int>& peer_set : peer_sets) analysis.give_up_if_none_works(peer_set);
    return std::move(analysis).report_remaining_pairs();
}

}  // namespace rollcall::search
