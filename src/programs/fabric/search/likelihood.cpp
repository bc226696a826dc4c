#include "programs/fabric/search/likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace rollcall::search {
namespace {

constexpr int bins_per_deviation = 4;
constexpr int bins = 64 * bins_per_deviation;

int bin_of(double residual, double noise) {
    return static_cast<int>(std::min(-residual / noise * bins_per_deviation, bins - 1.0));
}

}  // namespace

double slowdown_bound(std::span<double> residuals, double noise) {
    std::ranges::sort(residuals, std::greater{});
    double bound = std::numeric_limits<double>::infinity();
    double sum = 0;
    double count = 0;
    for (const double residual : residuals) {
        sum += residual;
        const double mean = sum / ++count;
        const double log_odds = count == 1 ? 5.5 : 3;  // the best of several is often a lucky one
        bound = std::min(bound, std::sqrt(mean * mean + 2 * noise * noise * log_odds / count) - mean);
    }
    return bound;
}

LikelihoodModel::LikelihoodModel(double noise, double tolerance, std::span<const double> disturbances, int samples)
    : noise_(noise), tolerance_(tolerance), log_densities_(bins) {
    std::vector<int> below(bins + 1);
    for (const double residual : disturbances) ++below[bin_of(residual, noise) + 1];
    std::partial_sum(below.begin(), below.end(), below.begin());

    // A disturbance of a size that has not been seen is still expected once in this many further measurements.
    constexpr double unseen_in = 50;
    constexpr int reach = 2 * bins_per_deviation;
    for (int bin = 0; bin < bins; ++bin) {
        const int near = below[std::min(bin + reach + 1, bins)] - below[std::max(bin - reach, 0)];
        const double deviations = (bin + 0.5) / bins_per_deviation;
        log_densities_[bin] = std::log(std::exp(-deviations * deviations / 2) + (near + 1) / (samples + unseen_in));
    }
}

double LikelihoodModel::log_density(double residual) const {
    if (residual < 0) return log_densities_[bin_of(residual, noise_)];
    return -residual * residual / (2 * noise_ * noise_);
}

SlowdownFit LikelihoodModel::best_fit(std::span<const PairResidual> all) const {
    constexpr std::size_t most_guesses = 8;
    constexpr double cluster_deviations = 5;
    SlowdownFit best;
    for (std::size_t i = 0; i < all.size(); i += 1 + all.size() / most_guesses) {
        double sum = 0;
        double count = 0;
        for (const PairResidual& other : all) {
            if (std::abs(other.residual - all[i].residual) > cluster_deviations * noise_) continue;
            sum += other.residual;
            ++count;
        }
        const double slowdown = -sum / count;
        if (slowdown - 2 * noise_ / std::sqrt(count) <= tolerance_) continue;
        const SlowdownFit fit = fit_of(slowdown, all);
        if (fit.log_odds > best.log_odds) best = fit;
    }
    return best;
}

SlowdownFit LikelihoodModel::fit_of(double slowdown, std::span<const PairResidual> all) const {
    // A faulty part is often erratic too, so a result that is even slower than the fit also counts against it.
    constexpr double log_density_of_slower = -1.4;
    SlowdownFit fit{.slowdown = slowdown};
    int first_partner = -1;
    for (const auto& [residual, partner, partner_slowdown_bound] : all) {
        double if_slow = log_density(residual + slowdown);
        if (residual + slowdown < 0) if_slow = std::max(if_slow, log_density_of_slower);
        const double log_odds = if_slow - log_density(residual);
        const bool may_be_the_partner =
            partner_slowdown_bound > std::min(slowdown, std::max(-residual, clearing_tolerances * tolerance_));
        if (log_odds > 0 && may_be_the_partner) continue;
        fit.log_odds += log_odds;
        if (log_odds <= 0) continue;
        if (fit.supporting_results++ == 0) first_partner = partner;
        fit.has_two_partners |= partner != first_partner;
    }
    return fit;
}

}  // namespace rollcall::search
