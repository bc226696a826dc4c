#pragma once

#include <map>

#include "programs/fabric/search/ledger.hpp"

// What a healthy pair gives, found without knowing which pairs are healthy. Speeds are logarithms throughout.

namespace rollcall::locate {

/// For one kind of entrant.
struct Norm {
    double level = 0;
    double noise = 0;  ///< one measurement's standard deviation, rounded up for the fewness of `samples`
    int samples = 0;   ///< that they rest on; 0 when nothing of this kind was measured
    /// By route, where that differs from `level`: a route is the two rails that a match joins.
    std::map<Pair, double> offsets;
};

struct NormOptions {
    double tolerance = 0;
    std::size_t least_for_offset = 0;  ///< a route with fewer matches is taken to be like the others
};

/// `matches` are measured ones of one kind, and `entrants` all of that kind. Sets those matches' `residuals`, which say
/// how much faster than the norm each was.
Norm find_norm(const Ledger& ledger, std::span<const int> entrants, std::span<const int> matches,
               const NormOptions& options, std::vector<double>& residuals);

}  // namespace rollcall::locate
