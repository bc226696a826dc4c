#pragma once

#include <optional>

#include "programs/fabric/search/failures.hpp"
#include "programs/fabric/search/outliers.hpp"
#include "programs/fabric/search/pairing.hpp"

namespace rollcall::search {

struct StageRules {
    Scope scope = Scope::rails;
    double tolerance = 0;  ///< as a logarithm
    double limit = 0;      ///< GB/s; 0 for none
    bool all_pairs = false;
    bool has_topology = false;  ///< paths then differ in length, so a pair may be faster than most
};

/// The search in one scope. It pairs its candidates, round after round, until each is cleared or found faulty.
class Stage {
public:
    static constexpr int least_rounds = 3;
    static constexpr int most_rounds = 6;

    Stage(std::vector<Candidate> candidates, const StageRules& rules);
    Stage(const Stage&) = delete;
    Stage& operator=(const Stage&) = delete;

    const StageHistory& history() const { return history_; }
    const StageRules& rules() const { return rules_; }
    const ExpectedRate& expected_rate(int kind) const { return speeds_->expected_rate(kind); }
    int rounds() const { return rounds_; }

    /// Empty when the stage is over.
    std::vector<Pair> plan() const;
    void record(std::span<const PairResult> results);
    /// Stops testing candidates that are already known to be faulty.
    void withdraw(const std::vector<int>& candidates);

    /// The faults so far. A candidate has passed if it is in no fault and is not withdrawn.
    std::vector<Fault> faults() const;
    int transient_slowdowns() const { return outliers_.transient_slowdowns; }

private:
    bool expects_fastest_rate() const;
    void assess();
    void find_slow_hosts();
    int initial_rounds() const;
    int last_round() const;
    bool needs_more(int candidate) const;
    std::vector<int> results_with_cleared(int candidate) const;
    void add_faults_of_kind(std::vector<int> candidates, std::vector<Fault>& faults) const;

    StageRules rules_;
    StageHistory history_;
    Pairer pairer_{history_};
    std::vector<std::vector<int>> kinds_;
    std::vector<int> node_counts_;  ///< the number of nodes of each kind
    std::vector<bool> is_withdrawn_;
    int rounds_ = 0;

    std::optional<Speeds> speeds_;
    Failures failures_;
    Outliers outliers_;
    std::vector<Fault> slow_hosts_;
    std::vector<bool> is_decided_;  ///< withdrawn, found faulty, or in a slow host
};

}  // namespace rollcall::search
