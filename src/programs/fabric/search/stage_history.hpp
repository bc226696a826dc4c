#pragma once

#include <span>

#include "programs/fabric/search/experiment.hpp"

namespace rollcall::search {

/// A port in one stage of the search. All the numbers are small, and count from 0.
struct Candidate {
    Port port;
    int kind = 0;           ///< with whom it is compared
    int reachable_set = 0;  ///< whom it can reach
    int peer_set = 0;       ///< those of its lane and kind
    int first_set = 0;      ///< those of its lane whom it meets first
};

/// Two entrants, the lower first.
using Pair = std::pair<int, int>;

/// How a pair did.
struct PairResult {
    int a = 0;
    int b = 0;
    int round = 0;  ///< of this stage, from 0
    int trial = 0;  ///< that stands for it
    Outcome outcome = Outcome::measured;
    double speed = 0;  ///< the logarithm of the slower direction's rate, so that a difference is a ratio

    bool is_measured() const { return outcome == Outcome::measured; }
    int other(int candidate) const { return candidate == a ? b : a; }
};

/// All the matches of a stage.
class StageHistory {
public:
    explicit StageHistory(std::vector<Candidate> candidates);

    void add(std::span<const PairResult> round);

    int size() const { return static_cast<int>(candidates_.size()); }
    const Candidate& operator[](int candidate) const { return candidates_[candidate]; }
    const std::vector<PairResult>& results() const { return results_; }

    /// Indices into `results`, in order.
    std::span<const int> results_of(int candidate) const {
        return {index_.data() + starts_[candidate], index_.data() + starts_[candidate + 1]};
    }
    std::vector<int> results_of(const Pair& pair) const;
    bool were_paired(int a, int b) const;

    /// The entrants that have each value of `member`.
    std::vector<std::vector<int>> grouped_by(int Candidate::*member) const;

    std::vector<Port> ports_of(std::span<const int> candidates) const;
    std::vector<int> trials_of(std::span<const int> results) const;

private:
    std::vector<Candidate> candidates_;
    std::vector<PairResult> results_;
    std::vector<int> starts_;
    std::vector<int> index_;
};

}  // namespace rollcall::search
