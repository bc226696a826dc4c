#include "compare/comparison_findings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "compare/change_point.hpp"
#include "core/algorithm_names.hpp"
#include "core/programs.hpp"
#include "core/quantile.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

using CaseList = std::vector<const ComparedCase*>;

/// The number of runs to ask for on each side when the noise is unknown. It is also the minimum.
constexpr int usual_runs = 5;
/// The maximum number of runs to ask for on each side.
constexpr int max_runs_asked = 20;
/// About this many standard errors make a rise significant in a comparison of a few dozen cases.
constexpr double needed_score = 4.5;

/// A run is an outlier if it is this many standard deviations over the baseline.
constexpr double outlier_deviations = 6;
/// A run that is this many times slower gets a finding even if the other new runs are healthy.
constexpr double severe_factor = 5;

constexpr std::size_t max_changes_cited = 5;

CaseList cases_where(const ComparedSetup& compared, const auto& predicate) {
    CaseList cases;
    for (const ComparedCase& each : compared.cases) {
        if (predicate(each)) cases.push_back(&each);
    }
    return cases;
}

CaseList cases_that_are(CaseOutcome outcome, const ComparedSetup& compared) {
    return cases_where(compared, [&](const ComparedCase& each) { return each.outcome == outcome; });
}

double median_of(std::span<const ComparedCase* const> cases, const auto& figure) {
    std::vector<double> figures;
    for (const ComparedCase* each : cases) figures.push_back(std::invoke(figure, *each));
    return lower_median(std::move(figures));
}

std::string sizes_text(const CaseList& cases) {
    std::set<std::uint64_t> sizes;
    for (const ComparedCase* each : cases) sizes.insert(each->which.bytes);
    return list_sizes(sizes);
}

/// `at 1 MiB and 2 MiB`, `in the compute and overlap phases`, or `in the whole step and 2 kinds of call`.
std::string extent_text(const CaseList& cases) {
    if (cases.front()->which.is_replayed()) {
        const bool has_step = !cases.front()->which.is_replayed_call();
        std::vector<std::string> parts;
        if (has_step) parts.emplace_back("the whole step");
        if (const std::size_t kinds = cases.size() - parts.size(); kinds > 0)
            parts.push_back(count_of(kinds, "kind") + " of call");
        return "in " + list_of(parts);
    }
    if (!cases.front()->which.work_kind) return "at " + sizes_text(cases);
    std::vector<std::string> phases;
    for (const ComparedCase* each : cases) {
        const std::string_view phase = phase_of(each->which.work_kind.value_or(WorkKind::products));
        if (phases.empty() || phases.back() != phase) phases.emplace_back(phase);
    }
    return fmt::format("in the {} phase{}", list_of(phases), phases.size() == 1 ? "" : "s");
}

std::string cases_text(const CaseList& cases) {
    std::vector<std::string> names;
    for (const ComparedCase* each : cases) names.push_back(describe(each->which));
    return list_of(names, 2);
}

/// The sentence that follows the case's figures, without its full stop. It is empty if the new choice is not known.
std::string choice_sentence(const ComparedCase& each) {
    if (!each.new_choice.is_known()) return "";
    const std::string text = ". There NCCL chose " + describe(each.new_choice);
    if (choices_differ(each.base_choice, each.new_choice))
        return fmt::format("{}, but {} in the baseline", text, describe(each.base_choice));
    return each.base_choice == each.new_choice ? text + ", as in the baseline" : text;
}

std::string worst_text(const CaseList& cases) {
    const ComparedCase& worst = **std::ranges::max_element(cases, {}, &ComparedCase::change_percent);
    const std::optional<WorkKind> kind = worst.which.work_kind;
    const auto shown = [&](double percent) { return kind ? rate_change_percent(percent) : percent; };
    const std::string limit = std::isfinite(worst.limit_percent)
                                  ? fmt::format(", where the limit is {:+.1f}%", shown(worst.limit_percent))
                                  : "";
    const std::string figures =
        kind ? fmt::format("reached {} {}, against {}", format_work_rate(invert_rate(worst.new_us)), unit_of(*kind),
                           format_work_rate(invert_rate(worst.base_us)))
             : fmt::format("took {} us, against {}", format_time_us(worst.new_us), format_time_us(worst.base_us));
    const char* opening = kind || worst.which.is_replayed_call() ? "The " : "";
    if (worst.which.call == ReplayRow::whole_step) opening = "In these runs, ";
    if (cases.size() > 1) opening = "At worst, ";
    return fmt::format("{}{} {} in the baseline: {:+.1f}%{}{}", opening, describe(worst.which), figures,
                       shown(worst.change_percent()), limit, choice_sentence(worst));
}

/// `NCCL was 2.27.3 and is 2.28.9; ...`, or an empty string if nothing but tags changed.
std::string list_changes(const std::vector<Change>& changes) {
    std::vector<std::string> texts;
    for (const Change& change : changes) {
        if (change.kind == Change::Kind::tag) continue;
        texts.push_back(fmt::format("{} was {} and is {}", change.name, change.before, change.after));
    }
    if (const std::size_t count = texts.size(); count > max_changes_cited) {
        texts.resize(max_changes_cited);
        texts.push_back(fmt::format("and {} more", count - max_changes_cited));
    }
    return fmt::format("{}", fmt::join(texts, "; "));
}

std::string changes_text(const std::vector<Change>& changes) {
    const std::string list = list_changes(changes);
    return list.empty() ? "No recorded version, setting or transport changed." : fmt::format("What changed: {}.", list);
}

std::string slowdown_advice(const std::vector<Change>& changes, const CaseKey& first_slower) {
    if (const std::string list = list_changes(changes); !list.empty())
        return fmt::format("Check what changed: {}.", list);
    const char* const step = first_slower.work_kind && first_slower.work_kind != WorkKind::collective
                                 ? "Compare the clocks, power and temperatures of the runs with `rollcall report`"
                                 : "Run fabric_test to look for a slow GPU, NIC or link";
    return fmt::format("{}, since no recorded version, setting or transport changed.", step);
}

/// Returns the sentence with the command that makes the baseline start at index `first` of the history.
std::string accept_text(const SetupRuns& runs, std::size_t first) {
    if (!runs.files) return "";
    const auto& [base, fresh] = *runs.files;
    const std::string& file = first < runs.first_new ? base : fresh;
    if (file.empty()) return "";
    std::vector<std::string> words{"rollcall", "accept", file + ":" + runs.history[first]->id};
    if (file != base) words.insert(words.end(), {"--baseline", base});
    return fmt::format(" If the slowdown is expected, accept it as the new baseline with `{}`.", shell_line(words));
}

/// The run at which some cases became slower, and the sentences about it.
struct RiseHistory {
    std::string first_slow_id;
    std::string since_text;  ///< empty if the slowdown began with the new runs
    std::string accept_text;
};

RiseHistory history_of(const CaseList& slower, const SetupRuns& runs) {
    // A gradual rise, or one too short to be found as a change point, may have begun among the baseline's own runs.
    const std::size_t start = std::ranges::find(runs.history, runs.compared.base.front()) - runs.history.begin();
    const std::size_t first = std::min(start + 1, runs.first_new);
    const auto later = std::span(runs.history).subspan(first);
    const Onset onset = onset_of(later, slower);
    const TimedRun& first_slow = *later[onset.first_slow];
    RiseHistory history{first_slow.id, "", accept_text(runs, first + onset.first_of_level)};
    if (first + onset.first_slow != runs.first_new) {
        history.since_text = fmt::format(" The slowdown began with run {}{}, and has lasted {}.", first_slow.id,
                                         first_slow.started.empty() ? "" : " at " + first_slow.started,
                                         count_of(later.size() - onset.first_slow, "run"));
    }
    return history;
}

void report_slower(ComparedSetup& compared, const CaseList& slower, const SetupRuns& runs, Comparison& comparison) {
    const RiseHistory history = history_of(slower, runs);
    compared.slower_since = history.first_slow_id;
    comparison.findings.push_back(
        {Verdict::slow, -1, "",
         fmt::format("{} is slower than its baseline {}. {}{}{} {}.", describe(compared.setup), extent_text(slower),
                     slowdown_advice(compared.changes, slower.front()->which), history.accept_text, history.since_text,
                     worst_text(slower))});
}

/// Returns how many runs each side needs, to show whether the typical rise among `unclear` is real.
int runs_to_decide(const CaseList& unclear, const Sides& sides) {
    const double by_noise = median_of(unclear, [](const ComparedCase& each) {
        const double noise = std::log1p(each.noise_percent.value_or(0) / 100);
        return 2 * std::pow(needed_score * noise / std::log(each.new_us / each.base_us), 2);
    });
    const int made = static_cast<int>(std::min(sides.base.size(), sides.fresh.size()));
    const int asked = static_cast<int>(std::ceil(std::min<double>(by_noise, max_runs_asked)));
    return std::max({asked, usual_runs, made + std::max(made / 2, 2)});
}

/// `Make 2 more baseline runs and 4 more new runs, so that there are 5 of each`.
std::string more_runs_text(int needed, const Sides& sides) {
    std::vector<std::string> more;
    for (const auto& [side, noun] : {std::pair{&sides.base, "more baseline run"}, {&sides.fresh, "more new run"}}) {
        if (std::ssize(*side) < needed) more.push_back(count_of(needed - side->size(), noun));
    }
    return fmt::format("Make {}, so that there are {} of each", list_of(more), needed);
}

/// A user who compares only the last run would do the same with the next one, and so never compare several together.
std::string compare_together_text(const SetupRuns& runs) {
    const TimedRun& first = *runs.compared.fresh.front();
    const bool is_single = runs.first_new + 1 == runs.history.size();
    if (!is_single || !runs.files || runs.files->fresh.empty() || first.started.empty()) return "";
    return fmt::format(", and compare them together with `{}`",
                       shell_line({"rollcall", "compare", runs.files->base, runs.files->fresh, "--test",
                                   first.setup.test, "--new-since", first.started}));
}

std::string unclear_opening(const ComparedSetup& compared) {
    return describe(compared.setup) + " may be slower than its baseline";
}

/// The advice for an unclear result. A baseline from before a rise cannot get more runs.
std::string next_step_text(int needed, const SetupRuns& runs) {
    const Sides& sides = runs.compared;
    if (!runs.has_earlier_level) {
        return fmt::format("{}{}. If the result is still unclear, raise {} or --tolerance",
                           more_runs_text(needed, sides), compare_together_text(runs),
                           sides.fresh.front()->setup.test == burn_diagnostic.name ? "--duration" : "-n");
    }
    if (sides.base.size() == 1)
        return "Look for a change after the only run that was faster; one run is too few to be sure";
    return fmt::format(
        "Make {}, to compare with the {} from before the slowdown. If the result is still unclear, look for a change "
        "at that time",
        count_of(std::max(needed - static_cast<int>(sides.fresh.size()), 1), "more new run"),
        count_of(sides.base.size(), "run"));
}

void report_unclear(ComparedSetup& compared, const CaseList& unclear, const SetupRuns& runs, Comparison& comparison) {
    compared.runs_needed = runs_to_decide(unclear, runs.compared);
    // Only `rollcall accept` makes a baseline of the runs after a rise, or of undecided runs.
    const bool has_lasted = runs.has_earlier_level ||
                            std::ranges::any_of(std::span(runs.history).first(runs.first_new), &TimedRun::is_undecided);
    const RiseHistory history = has_lasted ? history_of(unclear, runs) : RiseHistory{};
    comparison.findings.push_back(
        {Verdict::incomplete, -1, "",
         fmt::format("{} {}, but the difference could be noise. {}.{}{} {}. {}", unclear_opening(compared),
                     extent_text(unclear), next_step_text(compared.runs_needed, runs), history.accept_text,
                     history.since_text, worst_text(unclear), changes_text(compared.changes))});
}

/// Whether `predicate` is true for most cases of some window. With too few cases for a window, all of them form one.
bool is_true_over_a_window(std::span<const ComparedCase* const> judged, const auto& predicate) {
    const std::size_t length = std::min(window_cases, judged.size());
    for (std::size_t first = 0; first + length <= judged.size(); ++first) {
        if (median_of(judged.subspan(first, length), predicate) > 0) return true;
    }
    return false;
}

/// Finds the runs that took `factor` times the baseline's time or more, and far more than tolerance and noise allow.
class OutlierSearch {
public:
    OutlierSearch(const CaseList& judged, double tolerance_percent, double factor)
        : judged_(judged), min_factor_(std::max(factor, 1 + 2 * tolerance_percent / 100)) {}

    /// Returns the ids of the runs that are outliers over a window of cases, or that take twice the time in a case
    /// where a third of the runs do.
    std::vector<std::string> among(std::span<const TimedRun* const> runs) const {
        CaseList shared;
        std::ranges::copy_if(judged_, std::back_inserter(shared), [&](const ComparedCase* each) {
            const auto count = std::ranges::count_if(runs, [&](auto* run) { return is_outlier(*run, *each, 2); });
            return count >= 2 && 3 * count >= std::ssize(runs);
        });
        std::vector<std::string> ids;
        for (const TimedRun* run : runs) {
            if (is_true_over_a_window(judged_, [&](auto& each) { return is_outlier(*run, each, 1); }) ||
                std::ranges::any_of(shared, [&](auto* each) { return is_outlier(*run, *each, 2); })) {
                ids.push_back(run->id);
            }
        }
        return ids;
    }

private:
    bool is_outlier(const TimedRun& run, const ComparedCase& each, double factor) const {
        const auto own = run.times_us.find(each.which);
        if (own == run.times_us.end() || each.outcome == CaseOutcome::slower) return false;
        const double by_noise = std::pow(1 + each.noise_percent.value_or(0) / 100, outlier_deviations);
        return own->second / std::max(each.base_us, each.new_us) > std::max({factor, min_factor_, by_noise});
    }

    const CaseList& judged_;
    double min_factor_;
};

/// Slow runs that were removed as spikes may be the only runs since a change, or may show an intermittent fault.
void judge_outliers(const ComparedSetup& compared, const CaseList& judged, const SetupRuns& runs, bool has_finding,
                    Comparison& comparison) {
    const Sides& sides = runs.compared;
    if (sides.fresh.size() < 2) return;
    const OutlierSearch outliers(judged, runs.tolerance_percent, 1);
    const std::vector<std::string> ids = outliers.among(sides.fresh);
    if (ids.empty()) return;
    const bool are_many = ids.size() >= 2 || sides.fresh.size() == 2;
    const bool are_usual = outliers.among(sides.base).size() * sides.fresh.size() >= ids.size() * sides.base.size();
    const bool is_severe = !OutlierSearch(judged, runs.tolerance_percent, severe_factor).among(sides.fresh).empty();
    if (has_finding || (!is_severe && (!are_many || are_usual))) {
        comparison.notes.push_back(
            fmt::format("{} was far slower than usual in {} of its {} new runs ({}). Such outliers do not count in the "
                        "comparison. If they recur, look for what the slow runs share, such as a host.",
                        describe(compared.setup), ids.size(), sides.fresh.size(), list_of(ids, 3)));
        return;
    }
    comparison.findings.push_back(
        {Verdict::incomplete, -1, "",
         fmt::format("{} is far slower than its baseline in {} of its {} new runs: {}. Look for what those runs share, "
                     "such as a host. Then make {} more runs, and compare only those with the baseline. {}",
                     describe(compared.setup), ids.size(), sides.fresh.size(), list_of(ids, 3), usual_runs,
                     changes_text(compared.changes))});
}

void judge_coverage(const ComparedSetup& compared, Comparison& comparison) {
    const CaseList added = cases_that_are(CaseOutcome::added, compared);
    CaseList missing = cases_that_are(CaseOutcome::missing, compared);
    // A case is not missing if the only difference is that one side's time includes a copy.
    std::set<CaseKey> restaged;
    for (const ComparedCase* each : added) {
        CaseKey other_staging = each->which;
        other_staging.staged = !other_staging.staged;
        restaged.insert(other_staging);
    }
    std::erase_if(missing, [&](const ComparedCase* each) { return restaged.contains(each->which); });

    const std::string subject = describe(compared.setup);
    if (!missing.empty()) {
        comparison.findings.push_back({Verdict::incomplete, -1, "",
                                       fmt::format("{} did not measure {} that its baseline has. {} Missing: {}.",
                                                   subject, count_of(missing.size(), "case"),
                                                   missing.front()->which.work_kind
                                                       ? "Run the same phases and types, with as much memory, and give "
                                                         "burn_test --baseline, so that it uses the same shapes."
                                                       : "Run the same sizes, types and ops as the baseline.",
                                                   cases_text(missing))});
    }
    if (added.empty()) return;
    comparison.notes.push_back(fmt::format("{} has {} with no baseline. Not compared: {}.", subject,
                                           count_of(added.size(), "case"), cases_text(added)));
}

}  // namespace

void move_unclear_findings_to_notes(Comparison& comparison) {
    for (const ComparedSetup& compared : comparison.setups) {
        if (compared.runs_needed == 0) continue;
        const auto unclear = std::ranges::find_if(
            comparison.findings, [&](const Finding& each) { return each.text.starts_with(unclear_opening(compared)); });
        if (unclear == comparison.findings.end()) continue;
        comparison.notes.push_back(unclear->text);
        comparison.findings.erase(unclear);
    }
}

void add_findings(ComparedSetup& compared, const SetupRuns& runs, Comparison& comparison) {
    const Sides& sides = runs.compared;
    const std::string subject = describe(compared.setup);
    if (sides.fresh.empty()) {
        comparison.findings.push_back({Verdict::incomplete, -1, "",
                                       fmt::format("{} is in the baseline, but no new run measured it. Run it, or "
                                                   "leave it out of the comparison with a filter such as --test.",
                                                   subject)});
    }
    if (sides.base.empty()) comparison.notes.push_back(subject + " is not in the baseline, so it was not compared.");
    judge_coverage(compared, comparison);
    const CaseList judged = cases_where(compared, [](const ComparedCase& each) { return each.has_both(); });
    if (judged.empty()) return;
    if (compared.setup.test == "unknown" || compared.setup.ranks == 0) {
        comparison.notes.push_back(subject +
                                   " comes from logs that do not name the test or the ranks. Check that the baseline "
                                   "and the new runs are the same test on the same number of ranks.");
    }
    const CaseList slower = cases_that_are(CaseOutcome::slower, compared);
    const CaseList unclear = cases_that_are(CaseOutcome::unclear, compared);
    if (!slower.empty()) {
        report_slower(compared, slower, runs, comparison);
    } else if (!unclear.empty()) {
        report_unclear(compared, unclear, runs, comparison);
    }
    if (std::ranges::none_of(judged, [](const ComparedCase* each) { return each->noise_percent.has_value(); })) {
        comparison.notes.push_back(subject +
                                   " has only one baseline run and one new run, so the noise between runs is unknown. "
                                   "More runs of each give a more reliable result.");
    }
    judge_outliers(compared, judged, runs, !slower.empty() || !unclear.empty(), comparison);
}

}  // namespace rollcall
