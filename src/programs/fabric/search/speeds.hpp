#pragma once

#include "programs/fabric/search/norm.hpp"
#include "programs/fabric/search/odds.hpp"

namespace rollcall::locate {

enum class Standing { unjudged, open, cleared, slow };

/// Each entrant's speed against those of its kind.
class Speeds {
public:
    Speeds(const Ledger& ledger, const std::vector<std::vector<int>>& kinds, const NormOptions& options);

    Standing standing(int entrant) const { return standings_[entrant]; }
    const Norm& norm(int kind) const { return norms_[kind]; }
    /// NaN for a match that failed or joined two kinds.
    double residual(int match) const { return residuals_[match]; }

    /// Whether the match lies further from the norm than noise and the tolerance explain.
    bool is_outlier(int match) const;
    /// Whether both ends are cleared, and known to be well faster than this slow match.
    bool are_ends_sound(int match) const;
    /// Whether the matches of a pool in which nobody is cleared are, taken together, slow beyond doubt.
    bool are_slow(std::span<const int> matches) const;

private:
    void judge_kind(std::span<const int> entrants, std::span<const int> matches, const NormOptions& options);
    void weigh_the_doubtful(std::span<const int> doubtful, const Scales& scales);
    bool is_beyond_doubt(const Weight& weight) const;

    const Ledger& ledger_;
    double tolerance_;
    std::vector<Norm> norms_;
    std::vector<Scales> scales_;
    std::vector<double> residuals_;
    std::vector<double> ceilings_;
    std::vector<Standing> standings_;
};

}  // namespace rollcall::locate
