#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/bytes.hpp"
#include "core/text.hpp"
#include "report/model/communicators.hpp"
#include "report/model/wording.hpp"
#include "report/page/page_parts.hpp"

namespace rollcall::reports {
namespace {

constexpr std::size_t most_measurements = 400;
constexpr std::size_t most_named = 5;
constexpr std::size_t most_notes = 20;

Table published_table(const RunDetail& detail) {
    Table table{.title = "Published figures for like hardware",
                .heads = {{"System"}, number_cell("Bus bandwidth"), {"Conditions"}, {"Source"}},
                .remark = "A guide, not a limit: others measured these, and they play no part in the verdict."};
    for (const Published& each : detail.published) {
        table.lines.push_back(
            {{{fmt::format("{} × {} on {}", detail.run.ranks, each.gpu, amount_text(detail.run.hosts, "host"))},
              number_cell(rate_text(each.busbw)),
              {each.conditions},
              {each.source}}});
    }
    return table;
}

Table slowest_table(const char* noun, const auto& times, const Spread& spread, const auto& name_of) {
    Table table{.title = fmt::format("Slowest {}s at {}", to_lower(noun), spread.row),
                .heads = {{noun}, number_cell("Mean time"), number_cell("From the median rank")}};
    for (std::size_t nth = 0; nth < std::min(most_named, times.size()); ++nth) {
        const double time_us = times[nth].time_us;
        table.lines.push_back({{{std::invoke(name_of, times[nth])},
                                number_cell(time_text(time_us)),
                                number_cell(change_text(time_us, spread.median_us))}});
    }
    return table;
}

void add_slowest(const Spread& spread, std::vector<Table>& tables) {
    tables.push_back(slowest_table("Rank", spread.ranks, spread, rank_text));
    if (spread.hosts.size() > 1) tables.push_back(slowest_table("Host", spread.hosts, spread, &HostTime::host));
    tables.back().remark =
        "Ranks wait for each other in a collective, so a long time need not mean that the rank or its host is at "
        "fault.";
}

Table soak_table(const Course& course) {
    Table table{.title = "Soak at " + course.row,
                .heads = {{"Summary"},
                          number_cell("Iterations"),
                          number_cell("Median"),
                          number_cell("99th percentile"),
                          number_cell("Worst"),
                          number_cell("Drift")}};
    const auto add = [&](const char* name, const Moment& moment) {
        const SoakSummary& soak = moment.soak;
        table.lines.push_back({{{fmt::format("{} ({})", name, moment.cycle)},
                                number_cell(figure_text(static_cast<double>(soak.samples))),
                                number_cell(time_text(soak.p50_us)),
                                number_cell(time_text(soak.p99_us)),
                                number_cell(time_text(soak.worst_us)),
                                number_cell(change_text(100 + soak.drift_percent, 100))}});
    };
    add("first", course.moments.front());
    add("slowest", *std::ranges::max_element(course.moments, {}, &Moment::time_us));
    add("last", course.moments.back());
    return table;
}

Table measurements_table(const RunDetail& detail, const RunSummary& summary) {
    Table table{.title = "Measurements",
                .heads = {{"Case"},
                          number_cell("Size"),
                          number_cell("Time (µs)"),
                          number_cell("Fastest rank"),
                          number_cell("Slowest rank"),
                          number_cell("algbw (GB/s)"),
                          number_cell("busbw (GB/s)"),
                          number_cell("Wrong")}};
    bool repeats = false;
    const auto known = [](double time_us) { return number_cell(time_us > 0 ? figure_text(time_us) : ""); };
    for (const Curve* curve : curves_by_interest(detail, summary)) {
        for (const CurvePoint& point : curve->points) {
            repeats = repeats || point.cycles > 1;
            table.is_folded = table.is_folded || curve->points.size() > 1;
            table.lines.push_back({{{curve_text(*curve)},
                                    number_cell(format_bytes(point.bytes)),
                                    number_cell(figure_text(point.time_us)),
                                    known(point.time_min_us),
                                    known(point.time_max_us),
                                    number_cell(figure_text(point.algbw)),
                                    number_cell(figure_text(point.busbw)),
                                    wrong_cell(point.wrong)}});
        }
    }
    if (repeats) table.remark = "Here and in the charts, a size that ran more than once has its slowest row.";
    cut_table(table, most_measurements, "line");
    return table;
}

Table communicators_table(const std::vector<CommunicatorRow>& rows) {
    Table table{
        .title = "Communicators",
        .remark = "Each figure is the largest of any rank. The other tables and charts are of the world alone."};
    for (const auto& texts : communicator_grid(rows)) {
        std::vector<Cell>& cells = table.heads.empty() ? table.heads : table.lines.emplace_back().cells;
        for (const std::string& text : texts)
            cells.push_back({.text = text, .is_number = cells.size() >= first_communicator_figure});
    }
    return table;
}

std::vector<std::string> notes_on(const RunDetail& detail) {
    std::vector<std::string> notes;
    notes.reserve(detail.notes.size() + 2);
    for (const std::string& note : detail.notes) notes.push_back("Note: " + note);
    if (notes.size() > most_notes) {
        notes.resize(most_notes);
        notes.push_back(fmt::format("Shows {} of {}.", most_notes, amount_text(detail.notes.size(), "note")));
    }
    if (const CallCount& calls = detail.run.calls; calls.made > 0) {
        notes.push_back(fmt::format("Verified {} of {}.", figure_text(static_cast<double>(calls.verified)),
                                    amount_text(calls.made, "call")));
    }
    if (detail.curves.empty()) {
        if (detail.communicators.empty() && !detail.fabric) notes.emplace_back("This run measured nothing.");
    } else if (!detail.spread && detail.run.ranks != 1) {
        notes.emplace_back("This run has no times by rank.");
    }
    return notes;
}

Part run_part(const Report& report, const RunDetail& detail) {
    const RunSummary& summary = summary_of(report, detail);
    std::string subtitle = size_text(summary.shape);
    subtitle += fmt::format("{}{} · {}", subtitle.empty() ? "" : " · ", date_text(summary.started), summary.run_id);
    Part part{summary.shape.test,
              anchor_of(report, summary.run_id),
              verdict_cell(summary.verdict),
              subtitle,
              detail.run.command,
              notes_on(detail),
              charts_of(detail, summary)};
    if (!detail.communicators.empty()) part.tables.push_back(communicators_table(detail.communicators));
    if (detail.fabric) add_fabric(*detail.fabric, part);
    if (!detail.published.empty()) part.tables.push_back(published_table(detail));
    if (detail.course && detail.run.method.is_soak()) part.tables.push_back(soak_table(*detail.course));
    if (detail.spread) add_slowest(*detail.spread, part.tables);
    if (!detail.curves.empty()) part.tables.push_back(measurements_table(detail, summary));
    return part;
}

}  // namespace

Section runs_section(const Report& report) {
    Section section{report.runs.size() == 1 ? "The run" : "Runs", "runs"};
    if (report.details.size() < report.runs.size()) {
        section.remark = fmt::format(
            "Shows {} of {}: the latest of each test and job size, then those that did not pass, then the newest. "
            "Inventory and settings are of these. For another, make a report with --run.",
            report.details.size(), amount_text(report.runs.size(), "run"));
    }
    std::set<Shape> seen;
    for (const RunDetail& detail : report.details) {
        section.parts.push_back(run_part(report, detail));
        section.parts.back().is_folded = !seen.insert(summary_of(report, detail).shape).second;
    }
    return section;
}

}  // namespace rollcall::reports
