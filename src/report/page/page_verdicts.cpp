#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "core/blamed_parts.hpp"
#include "core/bytes.hpp"
#include "core/fabric_record.hpp"
#include "report/model/wording.hpp"
#include "report/page/sections.hpp"

namespace rollcall::reports {
namespace {

constexpr std::size_t max_findings = 100;
constexpr std::size_t max_open_findings = 8;
constexpr std::size_t max_listed_runs = 200;
/// The listed runs share this many rows, but each gets at least `min_case_lines`.
constexpr std::size_t case_lines = 600;
constexpr std::size_t min_case_lines = 4;

Cell run_cell(const Report& report, const RunSummary& run) {
    Cell cell{.text = run.shape.test, .annotation = run.run_id, .link = anchor_of(report, run.run_id)};
    for (const MatrixSummary& matrix : report.matrices) {
        if (!run.matrix_link || run.matrix_link->matrix_id != matrix.run_id) continue;
        if (std::ranges::count(matrix.repeated, run.run_id) > 0) cell.annotation += ", repeated later";
        if (run.matrix_link->number == MatrixLink::preflight || run.matrix_link->number > matrix.cases.size()) continue;
        const MatrixLine& line = matrix.cases[run.matrix_link->number - 1];
        cell.text = describe(PlannedCase{line.layout, line.test, line.variant, line.bytes});
    }
    return cell;
}

Cell limit_cell(const JudgedFigure& judged, const char* sign, std::string (*text_of)(double)) {
    return limit_status_cell(judged.status, judged.limit ? sign + text_of(*judged.limit) : "");
}

std::string in_group(const std::string& text, int group) {
    return group < 0 ? text : fmt::format("{}, group {}", text, group);
}

/// A row of the table of cases, without the columns for the verdict and the run.
struct CaseLine {
    bool has_fault = false;
    std::vector<Cell> cells;
};

std::vector<CaseLine> case_lines_of(const RunSummary& run) {
    const std::string size = size_text(run.shape);
    std::vector<CaseLine> lines;
    lines.reserve(run.cases.size() + run.averages.size());
    for (const CaseSummary& each : run.cases) {
        lines.push_back({each.has_fault(),
                         {{in_group(case_text(each.dtype, each.op, each.root), each.group), size},
                          number_cell(rate_text(each.busbw.value), "at " + format_bytes(each.busbw.bytes)),
                          limit_cell(each.busbw, "≥ ", rate_text),
                          number_cell(time_text(each.latency_us.value), "at " + format_bytes(each.latency_us.bytes)),
                          limit_cell(each.latency_us, "≤ ", time_text),
                          wrong_cell(each.wrong)}});
    }
    for (const SweepAverage& each : run.averages) {
        lines.push_back({each.busbw.status == LimitStatus::missed,
                         {{in_group("average of all sizes", each.group), size},
                          number_cell(rate_text(each.busbw.value)),
                          limit_cell(each.busbw, "≥ ", rate_text),
                          {},
                          {},
                          {}}});
    }
    std::string no_case = run.is_load_test() ? "load test" : "nothing measured";
    if (run.shape.test == fabric_test) no_case = "fault search";
    if (run.replay) no_case = "a step of " + time_text(run.replay->step.time_us);
    const char* const all_cases = run.burn.empty() ? "all sizes" : "all rates";
    if (lines.empty()) lines.push_back({false, {{no_case, size, "quiet"}, {}, {}, {}, {}, {}}});
    if (run.baseline != LimitStatus::no_limit) {
        lines.insert(lines.begin(), {run.baseline == LimitStatus::missed,
                                     {{run.replay ? "the step and its calls" : all_cases, size},
                                      number_cell(""),
                                      limit_status_cell(run.baseline, "baseline"),
                                      {},
                                      {},
                                      {}}});
    }
    std::ranges::stable_partition(lines, &CaseLine::has_fault);
    return lines;
}

/// Such a run has its figures in its own tables.
bool has_no_cases(const RunSummary& run) {
    return run.shape.test == fabric_test ||
           ((run.is_load_test() || run.replay) && run.baseline == LimitStatus::no_limit);
}

bool has_unjudged(const Table& table) {
    return std::ranges::any_of(table.rows, [](const TableRow& line) {
        return std::ranges::count(line.cells, limit_status_text(LimitStatus::not_judged), &Cell::text) > 0;
    });
}

}  // namespace

Section findings_section(const Report& report) {
    Section section{report.faults.empty() ? "Findings" : "Other findings", "findings"};
    if (report.findings.empty()) return section;
    section.remark = "These do not confirm a fault in any one host.";
    // Every run's most severe finding comes first, so that a run with many does not hide other runs.
    std::map<std::string_view, std::size_t> count_in_run;
    std::vector<std::pair<std::size_t, const OtherFinding*>> ranked;
    ranked.reserve(report.findings.size());
    for (const OtherFinding& each : report.findings) ranked.emplace_back(count_in_run[each.seen.run_id]++, &each);
    std::ranges::sort(ranked);
    ranked.resize(std::min(ranked.size(), max_findings));
    std::ranges::sort(ranked, {}, [](const auto& each) { return each.second; });

    Table table{.headers = {{"Kind"}, {"Run"}, {"Finding"}}};
    for (const auto& [nth, each] : ranked) {
        const Occurrences& seen = each->seen;
        const auto run = std::ranges::find(report.runs, seen.run_id, &RunSummary::run_id);
        Cell where = run == report.runs.end() ? Cell{seen.test, seen.run_id} : run_cell(report, *run);
        if (seen.runs > 1)
            where.further_lines = {
                fmt::format("last of {} since {}", amount_text(seen.runs, "run"), date_text(seen.first))};
        const Cell text{.text = each->finding.text, .further_lines = PartLines().for_finding(each->finding)};
        table.rows.push_back({{verdict_cell(each->finding.kind), where, text}});
    }
    if (ranked.size() < report.findings.size()) {
        table.remark = fmt::format(
            "This section shows {} of {}, the most severe and newest first. The JSON report has all of them.",
            max_findings, amount_text(report.findings.size(), "finding"));
    }
    const std::size_t folded = ranked.size() - std::min(ranked.size(), max_open_findings);
    fold_rest(std::move(table), max_open_findings, amount_text(folded, "more finding"), section.cards.emplace_back());
    return section;
}

Section cases_section(const Report& report) {
    Section section{"Cases and limits", "cases"};
    if (report.runs.empty() || (report.runs.size() == 1 && has_no_cases(report.runs[0]))) return section;
    Table table{.headers = {{"Verdict"},
                            {"Run"},
                            {"Case"},
                            number_cell("Bus bandwidth"),
                            {"Limit"},
                            number_cell("Latency"),
                            {"Limit"},
                            number_cell("Wrong elements")},
                .remark =
                    "Bandwidth is judged at the largest size, and latency at the smallest. Both are the slowest rank's "
                    "figures, from the slowest cycle, in place or out of place."};
    const bool names_no_run = report.runs.size() == 1;
    if (names_no_run) table.headers.erase(table.headers.begin(), table.headers.begin() + 2);
    const std::vector<std::size_t> indices = select_runs(report.runs, max_listed_runs);
    const std::size_t share = std::max(case_lines / indices.size(), min_case_lines);
    std::size_t left_out = 0;
    for (const std::size_t index : indices) {
        const RunSummary& run = report.runs[index];
        std::vector<CaseLine> lines = case_lines_of(run);
        left_out += lines.size() - std::min(lines.size(), share);
        lines.resize(std::min(lines.size(), share));
        for (CaseLine& line : lines) {
            const bool is_first = &line == &lines.front();
            // The verdict belongs to the run. Repeated on each row, it would look like the verdict of each case.
            if (!is_first || names_no_run) line.cells[0].annotation.clear();
            if (!names_no_run) {
                line.cells.insert(line.cells.begin(), {is_first ? verdict_cell(run.verdict) : Cell{},
                                                       is_first ? run_cell(report, run) : Cell{}});
            }
            table.rows.push_back({std::move(line.cells)});
        }
    }
    if (has_unjudged(table)) {
        add_sentence(table.remark,
                     "“Not judged” means that the run gave no reliable figure for that limit, for example because it "
                     "ended early.");
    }
    if (indices.size() < report.runs.size()) {
        add_sentence(table.remark,
                     fmt::format("This table shows {} of {}: the latest of each test and job size, then those that did "
                                 "not pass, then the newest. The JSON report has all of them.",
                                 indices.size(), amount_text(report.runs.size(), "run")));
    }
    if (left_out > 0) {
        add_sentence(
            table.remark,
            fmt::format(
                "The table leaves out {} of these runs. Cases with a missed limit or wrong data are listed first.",
                amount_text(left_out, "case")));
    }
    section.cards = {{.tables = {table}}};
    return section;
}

}  // namespace rollcall::reports
