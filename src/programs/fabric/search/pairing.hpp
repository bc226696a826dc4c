#pragma once

#include "programs/fabric/search/ledger.hpp"

namespace rollcall::locate {

/// What an entrant is wanted for in the next round.
enum class Role {
    resting,
    plain,
    good,     ///< may be a suspect's partner
    suspect,  ///< needs one that is good
    blamed,   ///< takes one that is left, so that the evidence keeps up with the rounds
};

struct Wishes {
    std::vector<Role> roles;
    std::vector<Pair> retries;  ///< these come first, as far as they are disjoint
    std::vector<Pair> banned;   ///< sorted
};

/// Pairs a stage's entrants. All who can be paired are, so that every round loads the fabric alike.
class Pairer {
public:
    explicit Pairer(const Ledger& ledger);

    /// Those who have no wish follow a round robin within their circle.
    std::vector<Pair> pair_up(int round, const Wishes& wishes) const;

    /// How many rounds that takes, in the largest circle.
    int rounds_for_all_pairs() const;
    const std::vector<std::vector<int>>& pools() const { return pools_; }

private:
    const Ledger& ledger_;
    std::vector<std::vector<int>> circles_;
    std::vector<std::vector<int>> pools_;
    std::vector<std::vector<int>> lanes_;
};

}  // namespace rollcall::locate
