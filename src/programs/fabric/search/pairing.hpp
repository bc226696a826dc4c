#pragma once

#include "programs/fabric/search/stage_history.hpp"

namespace rollcall::search {

/// What an entrant is wanted for in the next round.
enum class Role {
    idle,
    ordinary,
    cleared,  ///< may be a suspect's partner
    suspect,  ///< needs one that is good
    faulty,   ///< takes one that is left, so that the evidence keeps up with the rounds
};

struct PairingConstraints {
    std::vector<Role> roles;
    std::vector<Pair> retries;  ///< these come first, as far as they are disjoint
    std::vector<Pair> banned;   ///< sorted
};

/// Pairs a stage's entrants. All who can be paired are, so that every round loads the fabric alike.
class Pairer {
public:
    explicit Pairer(const StageHistory& history);

    /// Those who have no wish follow a round robin within their circle.
    std::vector<Pair> pair_up(int round, const PairingConstraints& constraints) const;

    /// How many rounds that takes, in the largest circle.
    int rounds_for_all_pairs() const;
    const std::vector<std::vector<int>>& peer_sets() const { return peer_sets_; }

private:
    const StageHistory& history_;
    std::vector<std::vector<int>> first_sets_;
    std::vector<std::vector<int>> peer_sets_;
    std::vector<std::vector<int>> reachable_sets_;
};

}  // namespace rollcall::search
