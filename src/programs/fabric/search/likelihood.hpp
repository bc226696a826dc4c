#pragma once

#include <span>
#include <vector>

// How much a few residuals say about the speed of a part that was in them all. A pair runs at its slower end's rate, so
// a fast match speaks for both ends, and a slow one only against an end whose partner is known to be faster.

namespace rollcall::search {

/// A part is cleared once this many times the tolerance is ruled out: 15% at a tolerance of 5%.
constexpr double clearing_tolerances = 3.2;

/// The least slowdown that the fastest of `residuals` rule out. Reorders them.
double slowdown_bound(std::span<double> residuals, double noise);

struct PairResidual {
    double residual = 0;
    int partner = 0;
    double partner_slowdown_bound = 0;
};

struct SlowdownFit {
    double slowdown = 0;         ///< that fits best; 0 when none beyond the tolerance fits better than health
    double log_odds = 0;         ///< of that slowdown against health
    int supporting_results = 0;  ///< the matches that speak for it
    bool has_two_partners = false;
};

/// Healthy residuals are normal, but for disturbances, which only ever slow. How often those strike, and how hard, is
/// taken from the run itself.
class LikelihoodModel {
public:
    /// `disturbances` are those among `samples` healthy residuals.
    LikelihoodModel(double noise, double tolerance, std::span<const double> disturbances, int samples);

    SlowdownFit best_fit(std::span<const PairResidual> all) const;

    /// A healthy residual is next to never so far from 0 by noise alone.
    static constexpr double outlier_deviations = 4;

private:
    SlowdownFit fit_of(double slowdown, std::span<const PairResidual> all) const;
    double log_density(double residual) const;

    double noise_;
    double tolerance_;
    std::vector<double> log_densities_;  ///< from 0 downwards, against the peak's
};

}  // namespace rollcall::search
