#include "judge/judged_setup.hpp"

#include <algorithm>

#include "judge/change_point.hpp"

namespace rollcall {
namespace {

/// Of the runs between the baseline and the new runs, this many may count as new.
constexpr std::size_t most_runs_pooled = 19;

/// `slower`, else `unclear`, else `same`.
Shift worst_shift(const JudgedSetup& judged) {
    for (const Shift shift : {Shift::slower, Shift::unclear}) {
        if (std::ranges::count(judged.cases, shift, &ComparedCase::shift) > 0) return shift;
    }
    return Shift::same;
}

}  // namespace

JudgedSetup judge_setup(const Sides& all, double false_alarm, std::optional<double> tolerance_percent) {
    // Undecided runs that no passed run has followed are no baseline yet.
    Sides sides = all;
    while (sides.base.size() > 1 && sides.base.back()->is_undecided) sides.base.pop_back();
    JudgedSetup judged{sides, compare_cases(sides, false_alarm, tolerance_percent)};

    // The cases for which `may_change` holds, judged by other runs. Those were chosen among many, so the bar is higher.
    const auto judged_by = [&](const Sides& other, const auto& may_change) {
        JudgedSetup again{other, judged.cases, judged.has_earlier_level};
        const double stricter = false_alarm / static_cast<double>(all.base.size());
        for (const ComparedCase& each : compare_cases(other, stricter, tolerance_percent)) {
            const auto old = std::ranges::lower_bound(again.cases, each.which, {}, &ComparedCase::which);
            const bool is_known = old != again.cases.end() && old->which == each.which && old->has_both();
            if (is_known && each.has_both() && may_change(*old)) *old = each;
        }
        return again;
    };

    std::size_t end_of_base = sides.base.size();
    const EarlierLevel level = level_before_the_rise(sides, tolerance_percent.value_or(default_tolerance_percent));
    if (!level.runs.empty() && level.runs != sides.base) {
        JudgedSetup earlier =
            judged_by({level.runs, sides.fresh, level.run_noise}, [](const ComparedCase&) { return true; });
        if (worst_shift(earlier) >= std::max(worst_shift(judged), Shift::unclear)) {
            judged = std::move(earlier);
            judged.has_earlier_level = true;
            end_of_base = std::ranges::find(all.base, level.runs.back()) - all.base.begin() + 1;
        }
    }
    if (worst_shift(judged) != Shift::unclear || end_of_base == all.base.size()) return judged;

    // The new runs alone leave a doubt. The latest of the runs that came after the baseline may confirm it.
    Sides pooled = judged.sides;
    const auto latest = std::span(all.base).last(std::min(all.base.size() - end_of_base, most_runs_pooled));
    pooled.fresh.insert(pooled.fresh.begin(), latest.begin(), latest.end());
    JudgedSetup together = judged_by(pooled, [](const ComparedCase& each) { return each.shift == Shift::unclear; });
    return worst_shift(together) == Shift::same ? judged : together;
}

}  // namespace rollcall
