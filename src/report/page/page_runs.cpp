#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/bytes.hpp"
#include "core/fold_findings.hpp"
#include "core/text.hpp"
#include "report/model/communicators.hpp"
#include "report/model/wording.hpp"
#include "report/page/sections.hpp"

namespace rollcall::reports {
namespace {

constexpr std::size_t max_measurements = 400;
constexpr std::size_t max_named = 5;
constexpr std::size_t max_notes = 20;
constexpr std::size_t max_run_findings = 40;
constexpr std::size_t max_choice_ranges = 40;

Table published_table(const RunDetail& detail) {
    Table table{
        .title = "Published figures for similar hardware",
        .headers = {{"System"}, number_cell("Bus bandwidth"), {"Conditions"}, {"Source"}},
        .remark =
            "Others measured these figures. They are a guide and not a limit, so they do not affect the verdict."};
    for (const PublishedFigure& each : detail.published) {
        table.rows.push_back(
            {{{fmt::format("{} × {} on {}", detail.run.ranks, each.gpu, amount_text(detail.run.hosts, "host"))},
              number_cell(rate_text(each.busbw)),
              {each.conditions},
              {each.source}}});
    }
    return table;
}

Table slowest_table(const char* noun, const auto& times, const RankTimes& rank_times, const auto& name_of) {
    Table table{.title = fmt::format("Slowest {}s at {}", to_lower(noun), rank_times.row),
                .headers = {{noun}, number_cell("Mean time"), number_cell("Difference from the median")}};
    for (std::size_t nth = 0; nth < std::min(max_named, times.size()); ++nth) {
        const double time_us = times[nth].time_us;
        table.rows.push_back({{{std::invoke(name_of, times[nth])},
                               number_cell(time_text(time_us)),
                               number_cell(change_text(time_us, rank_times.median_us))}});
    }
    return table;
}

void add_slowest(const RankTimes& rank_times, std::vector<Table>& tables) {
    tables.push_back(slowest_table("Rank", rank_times.ranks, rank_times, rank_text));
    if (rank_times.hosts.size() > 1)
        tables.push_back(slowest_table("Host", rank_times.hosts, rank_times, &HostTime::host));
    tables.back().remark =
        "Ranks wait for each other in a collective, so a long time need not mean that the rank or its host is at "
        "fault.";
}

Table soak_table(const TimeSeries& time_series) {
    Table table{.title = "Soak at " + time_series.row,
                .headers = {{"Summary"},
                            number_cell("Iterations"),
                            number_cell("Median"),
                            number_cell("99th percentile"),
                            number_cell("Worst"),
                            number_cell("Drift")}};
    const auto add = [&](const char* name, const CycleTime& cycle_time) {
        const SoakSummary& soak = cycle_time.soak;
        table.rows.push_back({{{fmt::format("{} ({})", name, cycle_time.cycle)},
                               number_cell(figure_text(static_cast<double>(soak.samples))),
                               number_cell(time_text(soak.p50_us)),
                               number_cell(time_text(soak.p99_us)),
                               number_cell(time_text(soak.worst_us)),
                               number_cell(change_text(100 + soak.drift_percent, 100))}});
    };
    add("first", time_series.cycle_times.front());
    add("slowest", *std::ranges::max_element(time_series.cycle_times, {}, &CycleTime::time_us));
    add("last", time_series.cycle_times.back());
    return table;
}

Table choices_table(const std::vector<ChoiceRange>& choices) {
    Table table{.title = "NCCL's choice by size", .headers = {{"Sizes"}, {"Algorithm, protocol and channels"}}};
    for (const ChoiceRange& range : choices)
        table.rows.push_back({{{describe_sizes(range.min_bytes, range.max_bytes)}, {describe_choices(range)}}});
    cut_table(table, max_choice_ranges, "range");
    return table;
}

Table measurements_table(const RunDetail& detail, const RunSummary& summary, bool shows_choices) {
    Table table{.title = "Measurements",
                .headers = {{"Case"},
                            number_cell("Size"),
                            number_cell("Time (µs)"),
                            number_cell("Fastest rank (µs)"),
                            number_cell("Slowest rank (µs)"),
                            number_cell("algbw (GB/s)"),
                            number_cell("busbw (GB/s)"),
                            number_cell("Wrong elements")}};
    if (shows_choices) table.headers.push_back({"NCCL's choice"});
    bool repeats = false;
    const auto known = [](double time_us) { return number_cell(time_us > 0 ? figure_text(time_us) : ""); };
    for (const Curve* curve : curves_by_priority(detail, summary)) {
        for (const CurvePoint& point : curve->points) {
            repeats = repeats || point.cycles > 1;
            table.is_collapsed = table.is_collapsed || curve->points.size() > 1;
            table.rows.push_back({{{curve_text(*curve)},
                                   number_cell(format_bytes(point.bytes)),
                                   number_cell(figure_text(point.time_us)),
                                   known(point.time_min_us),
                                   known(point.time_max_us),
                                   number_cell(figure_text(point.algbw)),
                                   number_cell(figure_text(point.busbw)),
                                   wrong_cell(point.wrong)}});
            if (shows_choices) table.rows.back().cells.push_back({describe(point.choice)});
        }
    }
    if (repeats)
        table.remark = "For a size that ran more than once, this table and the charts show the slowest result.";
    cut_table(table, max_measurements, "line");
    return table;
}

Table communicators_table(const std::vector<CommunicatorRow>& rows) {
    Table table{
        .title = "Communicators",
        .remark =
            "Each figure is the maximum over all ranks. The other tables and charts show only the world communicator."};
    for (const auto& texts : communicator_grid(rows)) {
        std::vector<Cell>& cells = table.headers.empty() ? table.headers : table.rows.emplace_back().cells;
        for (const std::string& text : texts)
            cells.push_back({.text = text, .is_number = cells.size() >= first_communicator_figure});
    }
    return table;
}

std::vector<std::string> notes_on(const RunDetail& detail) {
    std::vector<std::string> notes;
    notes.reserve(detail.notes.size() + 2);
    for (const std::string& note : detail.notes) notes.push_back("Note: " + note);
    if (notes.size() > max_notes) {
        notes.resize(max_notes);
        notes.push_back(fmt::format("This list shows {} of {}.", max_notes, amount_text(detail.notes.size(), "note")));
    }
    if (const CallCount& calls = detail.run.calls; calls.made > 0 && (!detail.burn || detail.replay)) {
        notes.push_back(fmt::format("Verified {} of {}.", figure_text(static_cast<double>(calls.verified)),
                                    amount_text(calls.made, "call")));
    }
    if (detail.is_condensed) return notes;
    if (detail.curves.empty()) {
        if (detail.communicators.empty() && !detail.fabric && !detail.replay && !detail.tuning &&
            (!detail.burn || detail.burn->works.empty()))
            notes.emplace_back("This run measured nothing.");
    } else if (!detail.rank_times && detail.run.ranks != 1) {
        notes.emplace_back("This run has no times by rank.");
    }
    return notes;
}

Table run_findings_table(const RunSummary& run) {
    Table table{.title = "Findings of this run", .headers = {{"Kind"}, {"Finding"}}, .is_collapsed = true};
    for (const Finding& finding : fold_findings(run.findings))
        table.rows.push_back({{verdict_cell(finding.kind), {finding.text}}});
    cut_table(table, max_run_findings, "finding");
    return table;
}

Card run_card(const Report& report, const RunDetail& detail) {
    const RunSummary& summary = summary_of(report, detail);
    std::string subtitle = size_text(summary.shape);
    subtitle += fmt::format("{}{} · {}", subtitle.empty() ? "" : " · ", date_text(summary.started), summary.run_id);
    Card card{summary.shape.test,
              anchor_of(report, summary.run_id),
              verdict_cell(summary.verdict),
              subtitle,
              detail.run.command,
              notes_on(detail),
              charts_of(detail, summary)};
    // The first sections leave out the findings that repeat a fault, and cut long ones.
    if (!summary.faults.empty()) card.tables.push_back(run_findings_table(summary));
    if (!detail.communicators.empty()) card.tables.push_back(communicators_table(detail.communicators));
    if (detail.fabric) add_fabric(*detail.fabric, card);
    if (detail.replay) add_replay(*detail.replay, detail.run.ranks, card);
    if (detail.burn) add_burn(detail, *detail.burn, card);
    if (detail.tuning) add_tuning(*detail.tuning, card);
    const std::vector<ChoiceRange> choices = choices_in(curves_by_priority(detail, summary));
    if (!choices.empty() && !detail.tuning) card.tables.push_back(choices_table(choices));
    if (!detail.published.empty()) card.tables.push_back(published_table(detail));
    if (detail.time_series && detail.run.method.is_soak()) card.tables.push_back(soak_table(*detail.time_series));
    if (detail.rank_times) add_slowest(*detail.rank_times, card.tables);
    if (!detail.curves.empty()) card.tables.push_back(measurements_table(detail, summary, !choices.empty()));
    return card;
}

}  // namespace

Section runs_section(const Report& report) {
    Section section{report.runs.size() == 1 ? "The run" : "Runs", "runs"};
    if (report.details.size() < report.runs.size()) {
        section.remark = fmt::format(
            "This section shows {} of {}: the latest of each test and job size, then those that did not pass, then the "
            "newest. "
            "The inventory and settings below cover only these runs. To see another run, use rollcall report --run ID.",
            report.details.size(), amount_text(report.runs.size(), "run"));
    }
    std::set<Shape> seen;
    for (const RunDetail& detail : report.details) {
        section.cards.push_back(run_card(report, detail));
        section.cards.back().is_collapsed = !seen.insert(summary_of(report, detail).shape).second;
    }
    return section;
}

}  // namespace rollcall::reports
