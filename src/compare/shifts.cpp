#include "compare/shifts.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compare/noise.hpp"
#include "core/quantile.hpp"

namespace rollcall {
namespace {

/// A log gives times to two decimals.
constexpr double printed_step_us = 0.01;

/// Keeps a change of just the limit within it.
constexpr double slack = 1e-12;

/// Among many sizes, chance puts a few over the default tolerance. On its own such a size may rise by the first figure,
/// or by as much more as the repeats' spikes do, but never by more than the second.
constexpr double lone_tolerance_percent = 15;
constexpr double lone_spike_percent = 50;

struct CaseTally {
    Repeats repeats;
    bool is_rounded = false;
};

double as_percent(double log_ratio) { return 100 * std::expm1(log_ratio); }

std::map<CaseKey, CaseTally> tally_cases(const Sides& sides) {
    std::map<CaseKey, CaseTally> tallies;
    const auto add = [&](const std::vector<const TimedRun*>& runs, Repeats::Times Repeats::*member) {
        for (std::size_t nth = 0; nth < runs.size(); ++nth) {
            for (const auto& [which, time_us] : runs[nth]->times_us) {
                CaseTally& tally = tallies[which];
                (tally.repeats.*member).resize(runs.size());
                (tally.repeats.*member)[nth] = std::log(time_us);
                tally.is_rounded = tally.is_rounded || std::abs(std::remainder(time_us, printed_step_us)) < 1e-9;
            }
        }
    };
    add(sides.base, &Repeats::base);
    add(sides.fresh, &Repeats::fresh);
    return tallies;
}

bool is_on_both_sides(const CaseTally& tally) { return !tally.repeats.base.empty() && !tally.repeats.fresh.empty(); }

double typical_us(const Repeats::Times& side) {
    std::vector<double> times_us;
    for (const auto& time : side) {
        if (time) times_us.push_back(std::exp(*time));
    }
    return lower_median(std::move(times_us));
}

ComparedCase weigh(const CaseKey& which, const CaseTally& tally, const Estimate& estimate,
                   std::optional<double> tolerance_percent) {
    const double usual_percent = estimate.noise ? default_tolerance_percent : single_tolerance_percent;
    const double rounding = tally.is_rounded ? std::log1p(printed_step_us / std::exp(estimate.base)) : 0;
    const double tolerance = std::max(std::log1p(tolerance_percent.value_or(usual_percent) / 100), rounding) + slack;
    const double limit = std::max(tolerance, tolerance_percent ? estimate.shown_chance : estimate.chance);
    const double change = estimate.change();
    return {.which = which,
            .shift = change > limit       ? Shift::slower
                     : change > tolerance ? Shift::unclear
                     : change < -limit    ? Shift::faster
                                          : Shift::same,
            .base_us = std::exp(estimate.base),
            .new_us = std::exp(estimate.fresh),
            .limit_percent = as_percent(limit),
            .noise_percent = estimate.noise ? std::optional(as_percent(*estimate.noise)) : std::nullopt};
}

/// Takes the doubt from each size that is only a little over the tolerance, while most of its neighbours are not.
void excuse_scatter(std::span<ComparedCase* const> sweep, std::span<const Estimate> estimates) {
    const auto is_over = [](const ComparedCase* each) {
        return each->shift == Shift::unclear || each->shift == Shift::slower;
    };
    const std::size_t length = std::min(stretch_cases, sweep.size());
    std::vector<bool> is_in_a_stretch(sweep.size());
    for (std::size_t first = 0; first + length <= sweep.size(); ++first) {
        if (2 * std::ranges::count_if(sweep.subspan(first, length), is_over) <= static_cast<std::ptrdiff_t>(length))
            continue;
        for (std::size_t i = first; i < first + length; ++i) is_in_a_stretch[i] = true;
    }
    for (std::size_t nth = 0; nth < sweep.size(); ++nth) {
        const Estimate& estimate = estimates[nth];
        if (sweep[nth]->shift != Shift::unclear || is_in_a_stretch[nth] || !estimate.noise) continue;
        const double allowed =
            std::min(std::log1p(lone_tolerance_percent / 100) + estimate.spike, std::log1p(lone_spike_percent / 100));
        if (estimate.change() <= allowed) sweep[nth]->shift = Shift::same;
    }
}

}  // namespace

std::size_t count_common_cases(const Sides& sides) {
    return std::ranges::count_if(tally_cases(sides), [](const auto& each) { return is_on_both_sides(each.second); });
}

std::vector<ComparedCase> compare_cases(const Sides& sides, double false_alarm,
                                        std::optional<double> tolerance_percent) {
    const std::map<CaseKey, CaseTally> tallies = tally_cases(sides);
    const double least_change = std::log1p(default_tolerance_percent / 100);
    std::vector<ComparedCase> cases;
    cases.reserve(tallies.size());
    for (auto first = tallies.begin(); first != tallies.end();) {
        const auto end = std::find_if(first, tallies.end(),
                                      [&](const auto& each) { return !share_a_sweep(each.first, first->first); });
        std::vector<Repeats> sweep;
        std::uint64_t last_bytes = 0;
        int step = -1;
        for (auto each = first; each != end; ++each) {
            if (!is_on_both_sides(each->second)) continue;
            if (std::exchange(last_bytes, each->first.bytes) != each->first.bytes) ++step;
            sweep.emplace_back(each->second.repeats).step = step;
            sweep.back().in_place = each->first.in_place;
        }

        const std::vector<Estimate> estimates = estimate_changes(sweep, false_alarm, least_change, sides.run_noise);
        std::vector<ComparedCase*> weighed;
        for (auto estimate = estimates.begin(); first != end; ++first) {
            const auto& [which, tally] = *first;
            const Repeats& repeats = tally.repeats;
            cases.push_back(is_on_both_sides(tally)
                                ? weigh(which, tally, *estimate++, tolerance_percent)
                                : ComparedCase{which, repeats.fresh.empty() ? Shift::missing : Shift::added,
                                               typical_us(repeats.base), typical_us(repeats.fresh)});
            if (is_on_both_sides(tally)) weighed.push_back(&cases.back());
        }
        if (!tolerance_percent) excuse_scatter(weighed, estimates);
    }
    return cases;
}

}  // namespace rollcall
