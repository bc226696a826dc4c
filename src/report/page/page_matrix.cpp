#include <fmt/format.h>

#include <algorithm>

#include "core/bytes.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"
#include "report/model/wording.hpp"
#include "report/page/sections.hpp"

namespace rollcall::reports {
namespace {

TableRow matrix_cells(const Report& report, const MatrixLine& line) {
    Cell verdict = verdict_cell(line.verdict);
    if (!line.is_finished) verdict.annotation = line.run_id.empty() ? "not run" : "cut short";
    return {{{line.layout},
             {.text = line.test, .link = anchor_of(report, line.run_id)},
             number_cell(line.bytes == 0 ? "–" : format_bytes(line.bytes)),
             {line.variant.empty() ? "–" : line.variant},
             number_cell(line.busbw ? rate_text(*line.busbw) : "–"),
             limit_status_cell(line.status, line.limit ? fmt::format("≥ {:g} GB/s", *line.limit) : ""),
             verdict}};
}

Card matrix_card(const Report& report, const MatrixSummary& matrix) {
    Table table{.headers = {{"Layout"},
                            {"Test"},
                            number_cell("Size"),
                            {"Variant"},
                            number_cell("Bus bandwidth"),
                            {"Limit"},
                            {"Verdict"}}};
    for (const MatrixLine& line : matrix.cases) table.lines.push_back(matrix_cells(report, line));
    if (!matrix.repeated.empty()) {
        table.remark = fmt::format("Repeated later, and so no part of the verdict: {}.", list_of(matrix.repeated));
    }
    Card card{.title = matrix.name,
              .badge = verdict_cell(matrix.verdict),
              .subtitle = fmt::format("Hosts: {}. Latest preflight: {}.", fold_hosts(matrix.hosts),
                                      matrix.preflight ? rollcall::name_of(*matrix.preflight) : "not run"),
              .tables = {table}};

    Table remarks{.headers = {{"Kind"}, {"Of the matrix as a whole"}}};
    for (const Finding& finding : matrix.findings)
        remarks.lines.push_back({{verdict_cell(finding.kind), {finding.text}}});
    for (const std::string& note : matrix.notes) remarks.lines.push_back({{{.text = "note", .tone = "quiet"}, {note}}});
    if (!remarks.lines.empty()) card.tables.push_back(remarks);
    return card;
}

}  // namespace

Section matrix_section(const Report& report) {
    Section section{"Matrix", "matrix"};
    for (const MatrixSummary& matrix : report.matrices) section.cards.push_back(matrix_card(report, matrix));
    return section;
}

const MatrixSummary* only_matrix(const Report& report) {
    if (report.matrices.size() != 1) return nullptr;
    const MatrixSummary& matrix = report.matrices[0];
    const auto is_its_own = [&](const RunSummary& run) {
        return run.matrix_link && run.matrix_link->matrix_id == matrix.run_id;
    };
    return std::ranges::all_of(report.runs, is_its_own) ? &matrix : nullptr;
}

std::string matrix_headline(const MatrixSummary& matrix) {
    const auto passed = std::ranges::count(matrix.cases, Verdict::pass, &MatrixLine::verdict);
    return fmt::format("{}, {} of {} passed", matrix.name, passed, amount_text(matrix.cases.size(), "case"));
}

}  // namespace rollcall::reports
