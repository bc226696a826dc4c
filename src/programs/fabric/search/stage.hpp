#pragma once

#include <optional>

#include "programs/fabric/search/failures.hpp"
#include "programs/fabric/search/outliers.hpp"
#include "programs/fabric/search/pairing.hpp"

namespace rollcall::locate {

struct Rules {
    Scope scope = Scope::rails;
    double tolerance = 0;  ///< as a logarithm
    double limit = 0;      ///< GB/s; 0 for none
    bool all_pairs = false;
    bool has_unlike_paths = false;  ///< so a pair may well be faster than most
};

/// One scope's part of the search: it pairs its entrants, round after round, until each is cleared or blamed.
class Stage {
public:
    static constexpr int least_rounds = 3;
    static constexpr int most_rounds = 6;

    Stage(std::vector<Entrant> entrants, const Rules& rules);
    Stage(const Stage&) = delete;
    Stage& operator=(const Stage&) = delete;

    const Ledger& ledger() const { return ledger_; }
    const Rules& rules() const { return rules_; }
    const Norm& norm(int kind) const { return speeds_->norm(kind); }
    int rounds() const { return rounds_; }

    /// Empty when the stage is over.
    std::vector<Pair> plan() const;
    void record(std::span<const Match> matches);
    /// For those whose fault is known from elsewhere.
    void withdraw(const std::vector<int>& entrants);

    /// As things stand. Whoever is neither in one nor withdrawn has passed.
    std::vector<Fault> faults() const;
    int dips() const { return outliers_.dips; }

private:
    bool is_norm_the_fastest() const;
    void assess();
    void find_slow_pools();
    int survey_rounds() const;
    int last_round() const;
    bool needs_more(int entrant) const;
    std::vector<int> matches_with_cleared(int entrant) const;
    void add_faults_of_kind(std::vector<int> entrants, std::vector<Fault>& faults) const;

    Rules rules_;
    Ledger ledger_;
    Pairer pairer_{ledger_};
    std::vector<std::vector<int>> kinds_;
    std::vector<int> nodes_;  ///< of each kind
    std::vector<bool> is_out_;
    int rounds_ = 0;

    std::optional<Speeds> speeds_;
    Failures failures_;
    Outliers outliers_;
    std::vector<Fault> slow_pools_;
    std::vector<bool> is_settled_;  ///< out, condemned, or in a slow pool
};

}  // namespace rollcall::locate
