#include "report/model/run_summary.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <tuple>

#include "core/condensed.hpp"
#include "core/fact_keys.hpp"
#include "core/programs.hpp"
#include "core/replay_rows.hpp"
#include "judge/limits.hpp"

namespace rollcall::reports {
namespace {

/// A more severe verdict may mean that the sweep ended early, or that it timed calls that gave wrong data.
bool has_trusted_times(Verdict verdict) { return verdict == Verdict::pass || verdict == Verdict::slow; }

LimitStatus baseline_status(const RunRecord& record) {
    if (std::ranges::count(record.facts, baseline_key, &Fact::key) == 0) return LimitStatus::no_limit;
    const auto was = [&](Verdict verdict) {
        return std::ranges::count(record.facts,
                                  Fact{"", baseline_verdict_key, std::string(rollcall::name_of(verdict))}) > 0;
    };
    if (was(Verdict::slow)) return LimitStatus::missed;
    return was(Verdict::pass) && has_trusted_times(record.run.verdict) ? LimitStatus::met : LimitStatus::not_judged;
}

using SlowTexts = std::set<std::string_view>;

SlowTexts slow_texts_in(const std::vector<Finding>& findings) {
    SlowTexts texts;
    for (const Finding& finding : findings) {
        if (finding.kind == Verdict::slow) texts.insert(finding.text);
    }
    return texts;
}

LimitStatus limit_status_of(const LimitResult& judged, Verdict verdict, const SlowTexts& slow) {
    if (judged.limit <= 0) return LimitStatus::no_limit;
    if (!std::isfinite(judged.value)) return LimitStatus::not_judged;
    if (judged.miss.empty()) return has_trusted_times(verdict) ? LimitStatus::met : LimitStatus::not_judged;
    // Under a more severe verdict the sweep may have ended early, and only a finding shows that it was judged.
    const auto starts_a_finding = [&](const std::string& text) {
        const auto nearest = slow.lower_bound(text);
        return !text.empty() && nearest != slow.end() && nearest->starts_with(text);
    };
    const bool has_finding = starts_a_finding(judged.miss) || starts_a_finding(judged.folded_miss);
    const bool was_missed = verdict == Verdict::slow || (verdict > Verdict::slow && has_finding);
    return was_missed ? LimitStatus::missed : LimitStatus::not_judged;
}

/// An imported log may name groups and give no figures for them.
bool has_group_figures(const RunRecord& record) {
    const std::size_t groups = groups_of(record.ranks).size();
    return std::ranges::all_of(record.rows, [&](const Row& row) { return row.groups.size() == groups; });
}

LimitEvaluation review_record(const RunRecord& record) {
    if (has_group_figures(record)) return evaluate_limits(record.run, record.rows, record.ranks);
    std::vector<Row> rows = record.rows;
    for (Row& row : rows) row.groups.clear();
    return evaluate_limits(record.run, rows);
}

}  // namespace

std::string_view name_of(LimitStatus status) {
    // Scripts read these values from the JSON report, so they must not change.
    constexpr std::string_view names[] = {"no limit", "held", "missed", "not judged"};
    return names[static_cast<int>(status)];
}

bool RunSummary::is_load_test() const {
    return shape.test != replay_test && (!burn.empty() || (is_condensed && shape.test == burn_diagnostic.name));
}

RunSummary summarise(const RunRecord& record) {
    std::map<std::tuple<std::string_view, std::string_view, int, int>, std::int64_t> wrong_in;
    const auto wrong_of = [&](const auto& series, int group) -> std::int64_t& {
        return wrong_in.try_emplace({series.dtype, series.op, series.root, group}, Row::unchecked).first->second;
    };
    for (const Row& row : record.rows) {
        wrong_of(row, -1) = add_wrong(wrong_of(row, -1), row.wrong);
        for (const GroupRow& own : row.groups)
            wrong_of(row, own.group) = add_wrong(wrong_of(row, own.group), own.wrong);
    }

    RunSummary summary{record.run.run_id, record.run.started, record.run.verdict, shape_of(record), record.findings};
    summary.matrix_link = matrix_link_in(record.facts);
    summary.faults = faults_of(record);
    summary.is_check = is_check(record.run);
    summary.is_condensed = is_condensed(record);
    if (record.run.test == matrix_test) summary.plan = matrix_plan_in(record.facts);
    summary.baseline = baseline_status(record);
    summary.burn = burn_rates_of(record).works;
    summary.replay = replay_summary_of(record);
    const SlowTexts slow = slow_texts_in(record.findings);
    const auto judged_figure_of = [&](const LimitResult& judged) -> JudgedFigure {
        return {judged.bytes, judged.value, judged.limit > 0 ? std::optional(judged.limit) : std::nullopt,
                limit_status_of(judged, record.run.verdict, slow)};
    };
    const LimitEvaluation review = review_record(record);
    for (const LimitCase& each : review.cases) {
        summary.cases.push_back({each.dtype, each.op, each.root, each.group, judged_figure_of(each.busbw),
                                 judged_figure_of(each.latency), wrong_of(each, each.group)});
    }
    for (const LimitAverage& each : review.averages) {
        summary.averages.push_back({each.group, judged_figure_of(each.busbw)});
    }
    return summary;
}

Shape shape_of(const RunRecord& record) {
    std::set<std::string_view> models;
    for (const Rank& rank : record.ranks) {
        if (!rank.model.empty()) models.insert(rank.model);
    }
    const Run& run = record.run;
    return {run.test,
            run.backend,
            run.ranks,
            run.hosts,
            fmt::format("{}", fmt::join(models, " + ")),
            run.split,
            replay_fact(record, replay_facts::workload),
            load_of(record)};
}

std::int64_t add_wrong(std::int64_t one, std::int64_t other) {
    if (one < 0 || other < 0) return std::max(one, other);
    return one + std::min(other, std::numeric_limits<std::int64_t>::max() - one);
}

std::vector<std::pair<std::string, std::string>> tags_of(const RunRecord& record) {
    const std::string_view prefix = Fact::tag_prefix;
    std::vector<std::pair<std::string, std::string>> tags;
    for (const Fact& fact : record.facts) {
        if (fact.key.starts_with(prefix)) tags.emplace_back(fact.key.substr(prefix.size()), fact.value);
    }
    return tags;
}

}  // namespace rollcall::reports
