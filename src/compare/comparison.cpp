#include "compare/comparison.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>

#include "compare/accepted_runs.hpp"
#include "compare/choice_changes.hpp"
#include "compare/judged_setup.hpp"
#include "core/errors.hpp"
#include "core/matrix_plan.hpp"
#include "core/programs.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

/// The probability that noise alone fails a whole comparison. It is divided among the cases.
constexpr double false_alarm_rate = 0.005;

constexpr std::size_t max_runs_named = 3;

using RunList = std::vector<const TimedRun*>;

RunList pointers_to(std::span<const TimedRun> runs) {
    RunList pointers;
    for (const TimedRun& run : runs) pointers.push_back(&run);
    sort_by_date(pointers);
    return pointers;
}

std::vector<std::string> ids_of(const RunList& runs) {
    std::vector<std::string> ids;
    for (const TimedRun* run : runs) ids.push_back(run->id);
    return ids;
}

std::string name_runs(const RunList& runs, std::string_view noun = "run") {
    return fmt::format("{} ({})", count_of(runs.size(), noun), list_of(ids_of(runs), max_runs_named));
}

/// Removes and returns the runs for which `is_taken` is true.
RunList take_from(RunList& runs, const auto& is_taken) {
    RunList taken;
    std::ranges::copy_if(runs, std::back_inserter(taken), is_taken);
    std::erase_if(runs, is_taken);
    return taken;
}

std::set<const TimedRun*> runs_also_in(const RunList& runs, const RunList& others) {
    std::map<std::string_view, const TimedRun*> by_id;
    for (const TimedRun* other : others) by_id.emplace(other->id, other);
    std::set<const TimedRun*> duplicates;
    for (const TimedRun* run : runs) {
        const auto found = by_id.find(run->id);
        if (found != by_id.end() && found->second->times_us == run->times_us) duplicates.insert(run);
    }
    return duplicates;
}

using Replacements = std::map<const TimedRun*, TimedRun>;

/// Replaces the runs that `rollcall accept` has changed, and drops those that have no case left.
void replace_accepted(RunList& base, const Replacements& replacements) {
    for (const TimedRun*& run : base) {
        const auto found = replacements.find(run);
        if (found != replacements.end()) run = found->second.times_us.empty() ? nullptr : &found->second;
    }
    std::erase(base, nullptr);
}

/// A run is on both sides if the new runs were selected from the baseline's file, or if their file is a later copy of
/// it with more runs.
void remove_duplicate_runs(Sides& all, const Replacements& replacements, Comparison& comparison) {
    const bool is_picked = runs_also_in(all.fresh, all.base).size() == all.fresh.size();
    RunList& reduced_side = is_picked ? all.base : all.fresh;
    const std::set<const TimedRun*> duplicates = runs_also_in(reduced_side, is_picked ? all.fresh : all.base);
    // An accepted run stays in the baseline, which may have no other.
    const auto is_accepted = [&](const TimedRun* run) {
        return is_picked && replacements.contains(run) && replacements.at(run).times_us == run->times_us;
    };
    const RunList taken =
        take_from(reduced_side, [&](const TimedRun* run) { return duplicates.contains(run) && !is_accepted(run); });
    if (taken.empty()) return;
    const bool is_one = taken.size() == 1;
    comparison.notes.push_back(fmt::format("{} {} selected both as baseline and as new; {} counted only as {}.",
                                           name_runs(taken), is_one ? "is" : "are", is_one ? "it is" : "they are",
                                           is_picked ? "new" : "baseline"));
}

void report_failed(RunList& fresh, Comparison& comparison) {
    for (const Verdict verdict :
         {Verdict::corrupt, Verdict::hung, Verdict::error, Verdict::incomplete, Verdict::slow}) {
        RunList failed;
        std::ranges::copy_if(fresh, std::back_inserter(failed),
                             [&](auto* run) { return run->verdict == verdict && !run->is_undecided; });
        // A matrix's own record repeats the verdict of its worst case.
        const auto is_matrix = [](auto* run) { return run->setup.test == matrix_test; };
        if (!std::ranges::all_of(failed, is_matrix)) std::erase_if(failed, is_matrix);
        if (failed.empty()) continue;
        const std::string& why = failed.back()->failure;
        const std::string text =
            fmt::format("{} ended {}. {}{}", name_runs(failed, "new run"), name_of(verdict),
                        verdict == Verdict::slow ? "That does not affect this comparison, which uses only the times."
                                                 : "Fix the cause, and run the test again.",
                        why.empty() ? "" : fmt::format(" Run {} reported: {}", failed.back()->id, why));
        if (verdict == Verdict::slow) {
            comparison.notes.push_back(text);  // the baseline may have missed that limit too
        } else {
            comparison.findings.push_back({verdict, -1, "", text});
        }
    }
    std::erase_if(fresh, [](auto* run) { return run->verdict >= Verdict::error || run->times_us.empty(); });
}

/// A run that names no GPU model takes the other side's model, if only one can match.
Setup setup_with_model(const TimedRun& run, const std::set<Setup>& others) {
    const auto fits = [&](const Setup& other) { return !other.model.empty() && may_match(run.setup, other); };
    const bool is_clear = run.setup.model.empty() && std::ranges::count_if(others, fits) == 1;
    return is_clear ? *std::ranges::find_if(others, fits) : run.setup;
}

std::map<Setup, Sides> sort_by_setup(const Sides& all, Comparison& comparison) {
    std::map<Setup, Sides> sorted;
    RunList guessed;
    const auto add = [&](RunList Sides::*own, RunList Sides::*other) {
        std::set<Setup> others;
        for (const TimedRun* run : all.*other) others.insert(run->setup);
        for (const TimedRun* run : all.*own) {
            const Setup setup = setup_with_model(*run, others);
            if (setup != run->setup) guessed.push_back(run);
            (sorted[setup].*own).push_back(run);
        }
    };
    add(&Sides::base, &Sides::fresh);
    add(&Sides::fresh, &Sides::base);
    if (!guessed.empty()) {
        comparison.notes.push_back(
            fmt::format("the GPU model is not recorded for {}, so the baseline and the new runs are assumed to have "
                        "the same model.",
                        name_runs(guessed)));
    }
    return sorted;
}

/// Without this split, the difference between two layouts on one side would count as noise and hide a regression.
std::map<Setup, Sides> split_by_arrangement(const std::map<Setup, Sides>& by_setup) {
    std::map<Setup, Sides> split;
    for (const auto& [setup, sides] : by_setup) {
        std::set<std::size_t> varying;
        for (const auto side : {&Sides::base, &Sides::fresh}) {
            for (const TimedRun* run : sides.*side) {
                for (std::size_t i = 0; i < run->arrangement.size(); ++i) {
                    if (run->arrangement[i] != (sides.*side).front()->arrangement[i]) varying.insert(i);
                }
            }
        }
        for (const auto side : {&Sides::base, &Sides::fresh}) {
            for (const TimedRun* run : sides.*side) {
                std::vector<std::string> words;
                for (const std::size_t i : varying) {
                    if (!run->arrangement[i].empty()) words.push_back(run->arrangement[i]);
                }
                Setup own = setup;
                own.arrangement = fmt::format("{}", fmt::join(words, ", "));
                (split[own].*side).push_back(run);
            }
        }
    }
    return split;
}

/// Undecided runs are kept for `judge_setup`, which counts them as new runs or as noise.
bool counts_as_passed(const TimedRun* run) { return run->verdict == Verdict::pass || run->is_undecided; }

/// Drops and returns the runs that did not pass, unless the baseline has no others.
RunList drop_failed_runs(RunList& base, Comparison& comparison) {
    const auto has_failed = std::not_fn(counts_as_passed);
    if (!std::ranges::all_of(base, has_failed)) return take_from(base, has_failed);
    if (!base.empty()) {
        comparison.notes.push_back(
            fmt::format("{} has no baseline run that passed, so it is compared with SLOW or INCOMPLETE runs. Add runs "
                        "that pass to the baseline. It now has {}.",
                        describe(base.front()->setup), name_runs(base)));
    }
    return {};
}

std::vector<const RunConditions*> conditions_in(const RunList& runs) {
    std::vector<const RunConditions*> all;
    for (const TimedRun* run : runs) all.push_back(&run->conditions);
    return all;
}

struct CompareRules {
    std::optional<double> tolerance_percent;
    std::optional<SideFiles> files;
    bool is_live = false;
    bool ignores_missing = false;
};

Comparison compare_sides(Sides all, const CompareRules& rules, Comparison comparison = {}) {
    std::erase_if(all.base, [](auto* run) {
        return run->setup.test == matrix_test || run->setup.test == preflight_diagnostic.name;
    });
    report_failed(all.fresh, comparison);
    RunList dropped =
        take_from(all.base, [](auto* run) { return run->verdict >= Verdict::error || run->times_us.empty(); });
    std::map<Setup, Sides> by_setup = split_by_arrangement(sort_by_setup(all, comparison));
    std::size_t common = 0;
    std::map<Setup, SetupRuns> runs_of;
    for (auto& [setup, sides] : by_setup) {
        SetupRuns& runs = runs_of[setup];
        std::ranges::copy_if(sides.base, std::back_inserter(runs.history),
                             [](auto* run) { return can_be_accepted(*run); });
        runs.first_new = runs.history.size();
        runs.history.insert(runs.history.end(), sides.fresh.begin(), sides.fresh.end());
        runs.files = rules.files;
        runs.tolerance_percent = rules.tolerance_percent.value_or(default_tolerance_percent);
        std::ranges::copy(drop_failed_runs(sides.base, comparison), std::back_inserter(dropped));
        common += count_common_cases(sides);
    }
    if (!dropped.empty() && !rules.is_live) {
        comparison.notes.push_back(fmt::format("the baseline leaves out {} that did not pass.", name_runs(dropped)));
    }

    const double false_alarm = false_alarm_rate / std::max(static_cast<double>(common), 1.0);
    for (const auto& [setup, sides] : by_setup) {
        const bool has_both = !sides.base.empty() && !sides.fresh.empty();
        JudgedSetup judged = has_both ? judge_setup(sides, false_alarm, rules.tolerance_percent) : JudgedSetup{sides};
        ComparedSetup compared{setup, ids_of(judged.sides.base), ids_of(judged.sides.fresh), std::move(judged.cases)};
        if (has_both) compared.changes = changes_between(conditions_in(judged.sides.base), conditions_in(sides.fresh));
        add_choices(judged.sides, compared.cases);
        std::ranges::move(choice_changes(compared.cases), std::back_inserter(compared.changes));
        std::ranges::stable_sort(compared.changes, {}, &Change::kind);
        if (rules.ignores_missing)
            std::erase_if(compared.cases, [](auto& each) { return each.outcome == CaseOutcome::missing; });
        SetupRuns& runs = runs_of.at(setup);
        runs.has_earlier_level = judged.has_earlier_level;
        runs.compared = std::move(judged.sides);
        add_findings(compared, runs, comparison);
        comparison.setups.push_back(std::move(compared));
    }
    if (common == 0) {
        comparison.findings.push_back(
            {Verdict::incomplete, -1, "",
             "nothing was compared, because the baseline and the new runs have no case in common. Choose runs with the "
             "same test, back end, number of ranks, GPU model and split, and with the same types, ops and sizes, or "
             "the same workload, load and number of parts."});
    }
    if (std::ranges::count(comparison.findings, Verdict::slow, &Finding::kind) > 0)
        move_unclear_findings_to_notes(comparison);
    std::ranges::stable_sort(comparison.findings, std::greater{}, &Finding::kind);
    return comparison;
}

}  // namespace

Comparison compare_runs(std::span<const TimedRun> base, std::span<const TimedRun> fresh,
                        std::optional<double> tolerance_percent, const std::optional<SideFiles>& files) {
    Sides all{pointers_to(base), pointers_to(fresh)};
    const Replacements replacements = apply_acceptances(all.base);
    Comparison comparison;
    remove_duplicate_runs(all, replacements, comparison);
    replace_accepted(all.base, replacements);
    return compare_sides(std::move(all), {tolerance_percent, files}, std::move(comparison));
}

Comparison compare_live(std::span<const TimedRun> stored, TimedRun own, std::optional<double> tolerance_percent,
                        const std::optional<SideFiles>& files) {
    own.verdict = Verdict::pass;  // it has its own findings already
    RunList base = pointers_to(stored);
    const Replacements replacements = apply_acceptances(base);
    replace_accepted(base, replacements);
    // The SLOW runs are kept only to show when a regression began.
    std::erase_if(base, [&](auto* run) { return !can_be_accepted(*run) || !may_match(run->setup, own.setup); });
    if (std::ranges::none_of(base, counts_as_passed)) {
        return {.findings = {
                    {Verdict::incomplete, -1, "",
                     fmt::format("speed was not judged, because the baseline has no run of {} that passed. Store a few "
                                 "runs there first: run the test without --baseline, and name that file in --results.",
                                 describe(own.setup))}}};
    }
    for (std::size_t i = 0; i < own.arrangement.size(); ++i) {
        const auto differs = [&](const TimedRun* run) { return run->arrangement[i] != own.arrangement[i]; };
        if (std::ranges::any_of(base, [&](auto* run) { return counts_as_passed(run) && !differs(run); })) {
            std::erase_if(base, differs);
        }
    }
    const bool repeats_a_sweep = std::ranges::any_of(base, [&](const TimedRun* run) {
        const auto key = [](const auto& each) -> const CaseKey& { return each.first; };
        return counts_as_passed(run) && std::ranges::equal(run->times_us, own.times_us, {}, key, key);
    });
    // A SLOW run would become the baseline of its set-up if no run of that set-up passed.
    std::set<std::pair<Setup, Arrangement>> passed;
    for (const TimedRun* run : base) {
        if (counts_as_passed(run)) passed.emplace(run->setup, run->arrangement);
    }
    std::erase_if(base, [&](auto* run) { return !passed.contains({run->setup, run->arrangement}); });
    return compare_sides(
        {base, {&own}},
        {.tolerance_percent = tolerance_percent, .files = files, .is_live = true, .ignores_missing = repeats_a_sweep});
}

bool are_the_same_runs(std::span<const TimedRun> base, std::span<const TimedRun> fresh) {
    return base.size() == fresh.size() && runs_also_in(pointers_to(base), pointers_to(fresh)).size() == base.size();
}

double parse_tolerance_percent(std::string_view text) {
    const auto percent = to_number<double>(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0)));
    if (percent && std::isfinite(*percent) && *percent >= 0) return *percent;
    throw UsageError(fmt::format("'{}' is not a percentage. Give one such as 10 or 2.5%.", text));
}

}  // namespace rollcall
