#include "compare/judged_setup.hpp"

#include <algorithm>
#include <cmath>

#include "compare/change_point.hpp"

namespace rollcall {
namespace {

/// Of the runs between the baseline and the new runs, this many may count as new.
constexpr std::size_t max_runs_pooled = 19;

/// Returns `slower` if any case is slower, otherwise `unclear` if any is unclear, and otherwise `same`.
CaseOutcome worst_outcome(const JudgedSetup& judged) {
    for (const CaseOutcome outcome : {CaseOutcome::slower, CaseOutcome::unclear}) {
        if (std::ranges::count(judged.cases, outcome, &ComparedCase::outcome) > 0) return outcome;
    }
    return CaseOutcome::same;
}

/// Returns the entry of `cases` for the same case as `other`. Null unless both have a time on both sides.
ComparedCase* judged_case(std::vector<ComparedCase>& cases, const ComparedCase& other) {
    const auto found = std::ranges::lower_bound(cases, other.which, {}, &ComparedCase::which);
    const bool is_judged = found != cases.end() && found->which == other.which && found->has_both() && other.has_both();
    return is_judged ? &*found : nullptr;
}

class SetupJudge {
public:
    SetupJudge(const Sides& all, double false_alarm, std::optional<double> tolerance_percent)
        : all_(all), false_alarm_(false_alarm), tolerance_percent_(tolerance_percent) {}

    JudgedSetup judge() const {
        const Sides sides = without_undecided();
        JudgedSetup judged{sides, cases_of(sides, false_alarm_)};
        const EarlierLevel level = level_before_the_rise(sides, tolerance_percent_.value_or(default_tolerance_percent));
        if (level.runs.empty() || level.runs == sides.base) return with_latest_runs(judged);

        JudgedSetup earlier = judged_by({level.runs, sides.fresh, run_noise_in(all_)}, judged, false);
        earlier.has_earlier_level = true;
        if (worst_outcome(earlier) == CaseOutcome::same) return with_latest_runs(judged);
        if (level.is_significant)
            return with_latest_runs(worst_outcome(earlier) >= worst_outcome(judged) ? earlier : judged);

        // A rise that is not significant keeps the new runs from passing, but cannot make them SLOW.
        judged = with_latest_runs(judged);
        for (ComparedCase& each : earlier.cases) {
            if (each.outcome != CaseOutcome::slower) continue;
            each.outcome = CaseOutcome::unclear;
            each.limit_percent = HUGE_VAL;
        }
        return worst_outcome(judged) == CaseOutcome::slower ? judged : earlier;
    }

private:
    /// Undecided runs were slower than the baseline, so they never join it, unless it has no other.
    Sides without_undecided() const {
        Sides sides = all_;
        std::erase_if(sides.base, [](const TimedRun* run) { return run->is_undecided; });
        if (sides.base.empty()) sides.base.push_back(all_.base.front());
        return sides;
    }

    /// The undecided runs between baseline runs may be noise, which the passed runs alone would underestimate. A case
    /// is therefore slower only if it is still slower with those runs in the baseline.
    std::vector<ComparedCase> cases_of(const Sides& sides, double false_alarm) const {
        std::vector<ComparedCase> cases = compare_cases(sides, false_alarm, tolerance_percent_);
        Sides wider = sides;
        wider.base.assign(std::ranges::find(all_.base, sides.base.front()),
                          std::ranges::find(all_.base, sides.base.back()) + 1);
        if (wider.base == sides.base) return cases;
        for (const ComparedCase& each : compare_cases(wider, false_alarm, tolerance_percent_)) {
            ComparedCase* own = judged_case(cases, each);
            if (own == nullptr || own->outcome != CaseOutcome::slower || each.outcome == CaseOutcome::slower) continue;
            own->outcome = CaseOutcome::unclear;
            own->limit_percent =
                std::max((100 + each.limit_percent) * each.base_us / own->base_us - 100, own->change_percent());
        }
        return cases;
    }

    std::span<const TimedRun* const> runs_after(const TimedRun* run) const {
        return {std::ranges::find(all_.base, run) + 1, all_.base.end()};
    }

    /// Judges the cases of `judged` again with other runs. Those runs were chosen among many, so the test is stricter.
    JudgedSetup judged_by(const Sides& other, const JudgedSetup& judged, bool only_unclear) const {
        JudgedSetup again{other, judged.cases, judged.has_earlier_level};
        const double stricter = false_alarm_ / static_cast<double>(all_.base.size());
        for (const ComparedCase& each : cases_of(other, stricter)) {
            ComparedCase* old = judged_case(again.cases, each);
            if (old != nullptr && (!only_unclear || old->outcome == CaseOutcome::unclear)) *old = each;
        }
        return again;
    }

    /// If the new runs alone give an unclear result, the latest runs after the baseline may confirm the slowdown.
    JudgedSetup with_latest_runs(const JudgedSetup& judged) const {
        const auto later = runs_after(judged.sides.base.back());
        if (worst_outcome(judged) != CaseOutcome::unclear || later.empty()) return judged;
        Sides pooled = judged.sides;
        const auto latest = later.last(std::min(later.size(), max_runs_pooled));
        pooled.fresh.insert(pooled.fresh.begin(), latest.begin(), latest.end());
        const JudgedSetup together = judged_by(pooled, judged, true);
        return worst_outcome(together) == CaseOutcome::same ? judged : together;
    }

    const Sides& all_;
    double false_alarm_;
    std::optional<double> tolerance_percent_;
};

}  // namespace

JudgedSetup judge_setup(const Sides& all, double false_alarm, std::optional<double> tolerance_percent) {
    return SetupJudge(all, false_alarm, tolerance_percent).judge();
}

}  // namespace rollcall
