#include "compare/heavy_tails.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "compare/pooling.hpp"
#include "core/quantile.hpp"

namespace rollcall {
namespace {

/// Where times jump by more than this from one case to the next, something else is using the machine.
constexpr double busy_jitter = 0.1;

/// Where times jump by more than this, a whole run may take three times as long as the runs before it, even if those
/// agree well.
constexpr double unsteady_jitter = 0.06;
constexpr double unsteady_run_limit = 1.1;

/// On a busy machine, or in only one placement, an isolated size must be slower in this many runs.
constexpr std::size_t runs_to_confirm = 5;

/// With fewer new runs than this, their median does not remove a spike.
constexpr std::size_t min_runs_for_median = 3;

/// Fewer repeated times than this say nothing about how often spikes come.
constexpr double min_samples = 20;

/// With one run on each side, a rise of up to 25% may be an ordinary difference between two jobs.
constexpr double single_run_limit = 0.223;

/// Drift never explains a time that is five times as long.
constexpr double max_drift = 1.61;

double combinations(std::size_t all, std::size_t chosen) {
    double count = 1;
    for (std::size_t i = 1; i <= chosen; ++i) count *= static_cast<double>(all - chosen + i) / static_cast<double>(i);
    return count;
}

/// For each run of both sides, its distance from its side's median. Empty where a side has no other run.
Repeats::Times deviations_of(const Repeats& repeats) {
    Repeats::Times deviations;
    for (const Repeats::Times* side : {&repeats.base, &repeats.fresh}) {
        const std::vector<double> times = times_in(*side);
        const double median = lower_median(times);
        for (const auto& time : *side) {
            deviations.push_back(time && times.size() > 1 ? std::optional(*time - median) : std::nullopt);
        }
    }
    return deviations;
}

/// The standard deviation of one time, spikes included, from how a run jumps between one case and the next.
double jitter_within_runs(std::span<const Repeats> sweep, std::span<const Estimate> estimates) {
    SumOfSquares jumps;
    // The cap keeps one huge spike from dominating the whole sweep.
    const auto add = [&](double jump, double times_involved) {
        jumps.squares += std::min(jump * jump, 1.0) / times_involved;
        ++jumps.freedom;
    };
    Repeats::Times before;
    for (const Repeats& repeats : sweep) {
        Repeats::Times own = deviations_of(repeats);
        for (std::size_t run = 0; run < before.size(); ++run) {
            if (own[run] && before[run]) add(*own[run] - *before[run], 2);
        }
        before = std::move(own);
    }
    if (jumps.freedom == 0) {
        for (std::size_t i = 1; i < estimates.size(); ++i) add(estimates[i].change() - estimates[i - 1].change(), 4);
    }
    return std::sqrt(jumps.variance());
}

/// What else rose by at least half as much as a case did.
struct RiseExtent {
    std::size_t runs = 0;                 ///< of the new runs
    bool neighbours = false;              ///< most of the nearest sizes, in the same placement
    std::optional<bool> other_placement;  ///< the same size in the other placement, if that was measured
};

RiseExtent extent_of_rise(std::span<const Repeats> sweep, std::span<const int> steps,
                          std::span<const Estimate> estimates, std::size_t nth) {
    const double half = estimates[nth].change() / 2;
    RiseExtent extent;
    for (const double time : times_in(sweep[nth].fresh)) extent.runs += time - estimates[nth].base > half ? 1 : 0;
    extent.runs = std::max<std::size_t>(extent.runs, 1);
    std::vector<double> beside;
    const SweepWindow window = window_around(steps, nth, 3);
    for (std::size_t i = window.first; i < window.end; ++i) {
        if (i == nth) continue;
        if (sweep[i].in_place == sweep[nth].in_place) beside.push_back(estimates[i].change());
        if (steps[i] == steps[nth]) extent.other_placement = estimates[i].change() > half;
    }
    extent.neighbours = beside.size() >= 2 && lower_median(beside) > half;
    return extent;
}

/// Returns the height of a spike that occurs in `slow` of `runs` runs with probability `false_alarm`. `spikes` must be
/// in descending order.
double spike_allowance(std::span<const double> spikes, double samples, std::size_t slow, std::size_t runs,
                       double false_alarm) {
    const double rate = std::pow(false_alarm / combinations(runs, slow), 1 / static_cast<double>(slow));
    const auto place = static_cast<std::size_t>(rate * samples);
    return place < spikes.size() ? spikes[place] : 0;
}

/// Returns the rise that drift explains. The fewer ways there are to order the runs, the more likely it is that drift
/// affected only one side. More runs do not make it small, since consecutive runs drift together.
double drift_allowance(double run_noise, std::size_t base_runs, std::size_t new_runs) {
    const std::size_t fewer = std::min(base_runs, new_runs);
    const double deviations = std::max(40 / std::sqrt(combinations(base_runs + fewer, fewer)), 3.0);
    return std::min(deviations * run_noise, max_drift);
}

/// The rise that other work on the machine explains.
double load_allowance(double jitter, std::size_t base_runs, std::size_t new_runs) {
    const double weight = 1 / static_cast<double>(base_runs) + 1 / static_cast<double>(new_runs);
    // Two runs may agree by chance, and then show only half of the jitter.
    const bool is_unsteady = jitter > (base_runs == 2 ? unsteady_jitter / 2 : unsteady_jitter);
    const double for_few_runs = is_unsteady && new_runs < min_runs_for_median ? unsteady_run_limit : 0;
    return std::max(jitter * (jitter > busy_jitter ? 2 + 2.5 * weight : 2.5 * weight), for_few_runs);
}

}  // namespace

void allow_for_heavy_tails(std::span<const Repeats> sweep, Disturbances seen, double false_alarm,
                           std::span<Estimate> estimates) {
    const std::vector<int> steps = steps_of(sweep);
    const double jitter = jitter_within_runs(sweep, estimates);
    std::ranges::sort(seen.spikes, std::greater{});
    double samples = 0;
    for (const Repeats& each : sweep) {
        samples += static_cast<double>(times_in(each.base).size() + times_in(each.fresh).size() - 2);
    }

    for (std::size_t nth = 0; nth < sweep.size(); ++nth) {
        Estimate& estimate = estimates[nth];
        const std::size_t base_runs = times_in(sweep[nth].base).size();
        const std::size_t new_runs = times_in(sweep[nth].fresh).size();
        const RiseExtent extent = extent_of_rise(sweep, steps, estimates, nth);
        // So few runs cannot confirm a rise under this threshold, whatever noise they show.
        double few_runs_threshold = estimate.noise ? 0 : single_run_limit;
        if (!extent.neighbours || extent.other_placement == false) {
            estimate.spike = spike_allowance(seen.spikes, samples, extent.runs, new_runs, false_alarm);
            estimate.noise_threshold += estimate.spike;
            const bool is_busy = jitter > busy_jitter && std::min(extent.runs, base_runs) < runs_to_confirm;
            const bool is_in_one_placement =
                extent.other_placement == false && !extent.neighbours && extent.runs < runs_to_confirm;
            const bool lacks_samples =
                samples < min_samples && !extent.other_placement.has_value() && new_runs < min_runs_for_median;
            if (is_busy) estimate.noise_threshold = HUGE_VAL;
            if (lacks_samples) few_runs_threshold = max_drift;
            if (is_in_one_placement) few_runs_threshold = HUGE_VAL;
        }
        const double shown = std::max({estimate.noise_threshold, load_allowance(jitter, base_runs, new_runs),
                                       drift_allowance(seen.run_noise, base_runs, new_runs)});
        estimate.observed_threshold = estimate.noise ? shown : 0;
        estimate.noise_threshold =
            std::max({shown, few_runs_threshold, drift_allowance(seen.min_run_noise, base_runs, new_runs)});
    }
}

}  // namespace rollcall
