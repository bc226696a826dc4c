#include "compare/case_outcomes.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compare/noise.hpp"
#include "core/quantile.hpp"
#include "core/replay_rows.hpp"

namespace rollcall {
namespace {

/// A log gives times to two decimals.
constexpr double printed_step_us = 0.01;

/// Keeps floating-point error from putting a change of exactly the limit over it.
constexpr double rounding_margin = 1e-12;

/// Among many sizes, noise puts a few over the default tolerance. An isolated size may rise by the first figure plus
/// the height of the repeats' spikes, but never by more than the second figure.
constexpr double isolated_tolerance_percent = 15;
constexpr double isolated_spike_percent = 50;

/// The tolerance for steady work with one run on each side, and for the slowest GPU. It covers the difference between
/// two healthy GPUs.
constexpr double between_gpus_tolerance_percent = 8;

/// A replay's time is a median over its steps, so it has none of the spikes of one timed loop. Other traffic may still
/// slow a whole run by this much more than the repeats have shown.
constexpr double replay_spike_percent = 25;

struct CaseTimes {
    Repeats repeats;
    bool is_rounded = false;
};

double as_percent(double log_ratio) { return 100 * std::expm1(log_ratio); }

std::map<CaseKey, CaseTimes> collect_case_times(const Sides& sides) {
    std::map<CaseKey, CaseTimes> times_by_case;
    const auto add = [&](const std::vector<const TimedRun*>& runs, Repeats::Times Repeats::*member) {
        for (std::size_t nth = 0; nth < runs.size(); ++nth) {
            for (const auto& [which, time_us] : runs[nth]->times_us) {
                CaseTimes& case_times = times_by_case[which];
                (case_times.repeats.*member).resize(runs.size());
                (case_times.repeats.*member)[nth] = std::log(time_us);
                case_times.is_rounded =
                    case_times.is_rounded || std::abs(std::remainder(time_us, printed_step_us)) < 1e-9;
            }
        }
    };
    add(sides.base, &Repeats::base);
    add(sides.fresh, &Repeats::fresh);
    return times_by_case;
}

bool is_on_both_sides(const CaseTimes& case_times) {
    return !case_times.repeats.base.empty() && !case_times.repeats.fresh.empty();
}

double typical_us(const Repeats::Times& side) {
    std::vector<double> times_us;
    for (const auto& time : side) {
        if (time) times_us.push_back(std::exp(*time));
    }
    return lower_median(std::move(times_us));
}

/// A GPU times its own products and patterns for seconds, so they have none of the spikes of a collective's calls.
bool is_steady(const CaseKey& which, const Sides& sides) {
    return which.work_kind && depends_on_gpu_alone(*which.work_kind) && sides.fresh.front()->setup.backend != "mpi";
}

/// For a case of `burn_test`, a tolerance is a fall in rate.
double as_log_rise(const CaseKey& which, double tolerance_percent) {
    if (!which.work_kind) return std::log1p(tolerance_percent / 100);
    return tolerance_percent < 100 ? -std::log1p(-tolerance_percent / 100) : HUGE_VAL;
}

double threshold_of(const CaseKey& which, const Estimate& estimate, const Sides& sides) {
    if (!which.is_replayed() || !estimate.noise || sides.fresh.front()->setup.backend == "mpi")
        return estimate.noise_threshold;
    return std::min(estimate.noise_threshold, estimate.observed_threshold + std::log1p(replay_spike_percent / 100));
}

ComparedCase compare_case(const CaseKey& which, const CaseTimes& case_times, const Estimate& estimate,
                          std::optional<double> tolerance_percent, const Sides& sides) {
    const bool steady = is_steady(which, sides);
    const double single_percent = steady ? between_gpus_tolerance_percent : single_tolerance_percent;
    const double usual_percent = estimate.noise && !which.of_slowest_gpu ? default_tolerance_percent : single_percent;
    const double rounding_us = case_times.is_rounded ? printed_step_us : 0;
    const double rounding =
        std::log1p((which.is_replayed_call() ? call_resolution_us : rounding_us) / std::exp(estimate.base));
    const double tolerance =
        std::max(as_log_rise(which, tolerance_percent.value_or(usual_percent)), rounding) + rounding_margin;
    const double limit = std::max(
        tolerance, tolerance_percent || steady ? estimate.observed_threshold : threshold_of(which, estimate, sides));
    const double change = estimate.change();
    return {.which = which,
            .outcome = change > limit       ? CaseOutcome::slower
                       : change > tolerance ? CaseOutcome::unclear
                       : change < -limit    ? CaseOutcome::faster
                                            : CaseOutcome::same,
            .base_us = std::exp(estimate.base),
            .new_us = std::exp(estimate.fresh),
            .limit_percent = as_percent(limit),
            .noise_percent = estimate.noise ? std::optional(as_percent(*estimate.noise)) : std::nullopt};
}

/// Changes an unclear case to `same` if it is only a little over the tolerance and most of its neighbours are within
/// it.
void pass_isolated_rises(std::span<ComparedCase* const> sweep, std::span<const Estimate> estimates) {
    const auto is_over = [](const ComparedCase* each) {
        return each->outcome == CaseOutcome::unclear || each->outcome == CaseOutcome::slower;
    };
    const std::size_t length = std::min(window_cases, sweep.size());
    std::vector<bool> is_in_a_slow_window(sweep.size());
    for (std::size_t first = 0; first + length <= sweep.size(); ++first) {
        if (2 * std::ranges::count_if(sweep.subspan(first, length), is_over) <= static_cast<std::ptrdiff_t>(length))
            continue;
        for (std::size_t i = first; i < first + length; ++i) is_in_a_slow_window[i] = true;
    }
    for (std::size_t nth = 0; nth < sweep.size(); ++nth) {
        const Estimate& estimate = estimates[nth];
        if (sweep[nth]->outcome != CaseOutcome::unclear || is_in_a_slow_window[nth] || !estimate.noise) continue;
        const double allowed = std::min(std::log1p(isolated_tolerance_percent / 100) + estimate.spike,
                                        std::log1p(isolated_spike_percent / 100));
        if (estimate.change() <= allowed) sweep[nth]->outcome = CaseOutcome::same;
    }
}

}  // namespace

std::size_t count_common_cases(const Sides& sides) {
    return std::ranges::count_if(collect_case_times(sides),
                                 [](const auto& each) { return is_on_both_sides(each.second); });
}

std::vector<ComparedCase> compare_cases(const Sides& sides, double false_alarm,
                                        std::optional<double> tolerance_percent) {
    const std::map<CaseKey, CaseTimes> times_by_case = collect_case_times(sides);
    const double min_change = std::log1p(default_tolerance_percent / 100);
    std::vector<ComparedCase> cases;
    cases.reserve(times_by_case.size());
    for (auto first = times_by_case.begin(); first != times_by_case.end();) {
        const auto end = std::find_if(first, times_by_case.end(),
                                      [&](const auto& each) { return !share_a_sweep(each.first, first->first); });
        std::vector<Repeats> sweep;
        std::uint64_t last_bytes = 0;
        int step = -1;
        for (auto each = first; each != end; ++each) {
            if (!is_on_both_sides(each->second)) continue;
            if (std::exchange(last_bytes, each->first.bytes) != each->first.bytes || !each->first.is_swept_size())
                ++step;
            sweep.emplace_back(each->second.repeats).step = step;
            sweep.back().in_place = each->first.in_place;
        }

        const std::vector<Estimate> estimates = estimate_changes(sweep, false_alarm, min_change, sides.run_noise);
        const bool steady = !sweep.empty() && is_steady(first->first, sides);
        std::vector<ComparedCase*> compared;
        for (auto estimate = estimates.begin(); first != end; ++first) {
            const auto& [which, case_times] = *first;
            const Repeats& repeats = case_times.repeats;
            cases.push_back(is_on_both_sides(case_times)
                                ? compare_case(which, case_times, *estimate++, tolerance_percent, sides)
                                : ComparedCase{which, repeats.fresh.empty() ? CaseOutcome::missing : CaseOutcome::added,
                                               typical_us(repeats.base), typical_us(repeats.fresh)});
            if (is_on_both_sides(case_times)) compared.push_back(&cases.back());
        }
        if (!tolerance_percent && !steady) pass_isolated_rises(compared, estimates);
    }
    return cases;
}

}  // namespace rollcall
