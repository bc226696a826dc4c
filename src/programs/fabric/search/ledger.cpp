#include "programs/fabric/search/ledger.hpp"

#include <algorithm>
#include <numeric>

namespace rollcall::locate {

Ledger::Ledger(std::vector<Entrant> entrants) : entrants_(std::move(entrants)), starts_(entrants_.size() + 1) {}

void Ledger::add(std::span<const Match> round) {
    matches_.insert(matches_.end(), round.begin(), round.end());
    std::ranges::fill(starts_, 0);
    for (const Match& match : matches_) {
        ++starts_[match.a];
        ++starts_[match.b];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    index_.resize(2 * matches_.size());
    for (int m = static_cast<int>(matches_.size()) - 1; m >= 0; --m) {
        index_[--starts_[matches_[m].a]] = m;
        index_[--starts_[matches_[m].b]] = m;
    }
}

std::vector<int> Ledger::matches_of(const Pair& pair) const {
    std::vector<int> found;
    std::ranges::copy_if(matches_of(pair.first), std::back_inserter(found),
                         [&](int m) { return matches_[m].other(pair.first) == pair.second; });
    return found;
}

bool Ledger::have_met(int a, int b) const {
    return std::ranges::any_of(matches_of(a), [&](int m) { return matches_[m].other(a) == b; });
}

std::vector<std::vector<int>> Ledger::grouped_by(int Entrant::*member) const {
    std::vector<std::vector<int>> groups;
    for (int entrant = 0; entrant < size(); ++entrant) {
        const std::size_t group = entrants_[entrant].*member;
        if (group >= groups.size()) groups.resize(group + 1);
        groups[group].push_back(entrant);
    }
    return groups;
}

std::vector<Port> Ledger::ports_of(std::span<const int> entrants) const {
    std::vector<Port> ports;
    for (const int entrant : entrants) ports.push_back(entrants_[entrant].port);
    return ports;
}

std::vector<int> Ledger::trials_of(std::span<const int> matches) const {
    std::vector<int> trials;
    for (const int m : matches) trials.push_back(matches_[m].trial);
    std::ranges::sort(trials);
    trials.erase(std::unique(trials.begin(), trials.end()), trials.end());
    return trials;
}

}  // namespace rollcall::locate
