#pragma once

#include <span>

#include "programs/fabric/search/experiment.hpp"

namespace rollcall::locate {

/// A port in one stage of the search. All the numbers are small, and count from 0.
struct Entrant {
    Port port;
    int kind = 0;    ///< with whom it is compared
    int lane = 0;    ///< whom it can reach
    int pool = 0;    ///< those of its lane and kind
    int circle = 0;  ///< those of its lane whom it meets first
};

/// Two entrants, the lower first.
using Pair = std::pair<int, int>;

/// How a pair did.
struct Match {
    int a = 0;
    int b = 0;
    int round = 0;  ///< of this stage, from 0
    int trial = 0;  ///< that stands for it
    Outcome outcome = Outcome::measured;
    double speed = 0;  ///< the logarithm of the slower direction's rate, so that a difference is a ratio

    bool is_measured() const { return outcome == Outcome::measured; }
    int other(int entrant) const { return entrant == a ? b : a; }
};

/// All the matches of a stage.
class Ledger {
public:
    explicit Ledger(std::vector<Entrant> entrants);

    void add(std::span<const Match> round);

    int size() const { return static_cast<int>(entrants_.size()); }
    const Entrant& operator[](int entrant) const { return entrants_[entrant]; }
    const std::vector<Match>& matches() const { return matches_; }

    /// Indices into `matches`, in order.
    std::span<const int> matches_of(int entrant) const {
        return {index_.data() + starts_[entrant], index_.data() + starts_[entrant + 1]};
    }
    std::vector<int> matches_of(const Pair& pair) const;
    bool have_met(int a, int b) const;

    /// The entrants that have each value of `member`.
    std::vector<std::vector<int>> grouped_by(int Entrant::*member) const;

    std::vector<Port> ports_of(std::span<const int> entrants) const;
    std::vector<int> trials_of(std::span<const int> matches) const;

private:
    std::vector<Entrant> entrants_;
    std::vector<Match> matches_;
    std::vector<int> starts_;
    std::vector<int> index_;
};

}  // namespace rollcall::locate
