#include "programs/fabric/search/stage_history.hpp"

#include <algorithm>
#include <numeric>

namespace rollcall::search {

StageHistory::StageHistory(std::vector<Candidate> candidates)
    : candidates_(std::move(candidates)), starts_(candidates_.size() + 1) {}

void StageHistory::add(std::span<const PairResult> round) {
    results_.insert(results_.end(), round.begin(), round.end());
    std::ranges::fill(starts_, 0);
    for (const PairResult& result : results_) {
        ++starts_[result.a];
        ++starts_[result.b];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    index_.resize(2 * results_.size());
    for (int r = static_cast<int>(results_.size()) - 1; r >= 0; --r) {
        index_[--starts_[results_[r].a]] = r;
        index_[--starts_[results_[r].b]] = r;
    }
}

std::vector<int> StageHistory::results_of(const Pair& pair) const {
    std::vector<int> found;
    std::ranges::copy_if(results_of(pair.first), std::back_inserter(found),
                         [&](int r) { return results_[r].other(pair.first) == pair.second; });
    return found;
}

bool StageHistory::were_paired(int a, int b) const {
    return std::ranges::any_of(results_of(a), [&](int r) { return results_[r].other(a) == b; });
}

std::vector<std::vector<int>> StageHistory::grouped_by(int Candidate::*member) const {
    std::vector<std::vector<int>> groups;
    for (int candidate = 0; candidate < size(); ++candidate) {
        const std::size_t group = candidates_[candidate].*member;
        if (group >= groups.size()) groups.resize(group + 1);
        groups[group].push_back(candidate);
    }
    return groups;
}

std::vector<Port> StageHistory::ports_of(std::span<const int> candidates) const {
    std::vector<Port> ports;
    for (const int candidate : candidates) ports.push_back(candidates_[candidate].port);
    return ports;
}

std::vector<int> StageHistory::trials_of(std::span<const int> results) const {
    std::vector<int> trials;
    for (const int r : results) trials.push_back(results_[r].trial);
    std::ranges::sort(trials);
    trials.erase(std::unique(trials.begin(), trials.end()), trials.end());
    return trials;
}

}  // namespace rollcall::search
