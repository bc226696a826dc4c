#pragma once

#include <span>
#include <vector>

// Estimates a candidate's slowdown from the residuals of its pairs. A pair runs at the rate of its slower end. So a
// fast result clears both ends, and a slow one counts against an end only if the partner is known to be faster.

namespace rollcall::search {

/// A candidate is cleared once its slowdown is known to be under this many tolerances: 15% at a tolerance of 5%.
constexpr double clearing_tolerances = 3.2;

/// An upper confidence bound on the slowdown, from the fastest of `residuals`. Sorts them, fastest first.
double slowdown_bound(std::span<double> residuals, double noise);

/// One result of a candidate, and what is known about its partner in that result.
struct PairResidual {
    double residual = 0;
    int partner = 0;
    double partner_slowdown_bound = 0;
};

struct SlowdownFit {
    double slowdown = 0;         ///< the best fit; 0 if no slowdown beyond the tolerance fits better than none
    double log_odds = 0;         ///< of that slowdown against none
    int supporting_results = 0;  ///< how many results make that slowdown more likely
    bool has_two_partners = false;
};

/// The residuals of healthy pairs are normally distributed, except for disturbances, which only make them slower. The
/// frequency and size of disturbances are estimated from the run itself.
class LikelihoodModel {
public:
    /// `disturbances` are the slow outliers among `samples` healthy residuals.
    LikelihoodModel(double noise, double tolerance, std::span<const double> disturbances, int samples);

    SlowdownFit best_fit(std::span<const PairResidual> all) const;

    /// Noise alone almost never puts a healthy residual this many deviations from 0.
    static constexpr double outlier_deviations = 4;

private:
    SlowdownFit fit_of(double slowdown, std::span<const PairResidual> all) const;
    double log_density(double residual) const;

    double noise_;
    double tolerance_;
    std::vector<double> log_densities_;  ///< for residuals from 0 downwards, relative to the peak
};

}  // namespace rollcall::search
