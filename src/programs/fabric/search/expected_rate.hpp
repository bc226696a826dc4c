#pragma once

#include <map>

#include "programs/fabric/search/stage_history.hpp"

// What a healthy pair gives, found without knowing which pairs are healthy. Speeds are logarithms throughout.

namespace rollcall::search {

/// For one kind of entrant.
struct ExpectedRate {
    double log_rate = 0;
    double noise = 0;  ///< one measurement's standard deviation, rounded up for the fewness of `samples`
    int samples = 0;   ///< that they rest on; 0 when nothing of this kind was measured
    /// By route, where that differs from `log_rate`: a route is the two rails that a match joins.
    std::map<Pair, double> offsets;
};

struct ExpectedRateOptions {
    double tolerance = 0;
    std::size_t least_for_offset = 0;  ///< a route with fewer matches is taken to be like the others
};

/// `results` are measured ones of one kind, and `candidates` all of that kind. Sets those matches' `residuals`, which
/// say how much faster than the norm each was.
ExpectedRate estimate_expected_rate(const StageHistory& history, std::span<const int> candidates,
                                    std::span<const int> results, const ExpectedRateOptions& options,
                                    std::vector<double>& residuals);

}  // namespace rollcall::search
