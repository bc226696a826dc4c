#include <fmt/format.h>

#include <algorithm>

#include "core/bytes.hpp"
#include "core/fold_findings.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"
#include "report/model/wording.hpp"
#include "report/page/sections.hpp"

namespace rollcall::reports {
namespace {

constexpr std::size_t max_matrix_cards = 16;

TableRow matrix_cells(const Report& report, const MatrixLine& line) {
    Cell verdict = verdict_cell(line.verdict);
    if (!line.is_finished) verdict.annotation = line.run_id.empty() ? "not run" : "interrupted";
    return {{{line.layout},
             {.text = line.test, .link = anchor_of(report, line.run_id)},
             number_cell(line.bytes == 0 ? "–" : format_bytes(line.bytes)),
             {line.variant.empty() ? "–" : line.variant},
             number_cell(line.busbw ? rate_text(*line.busbw) : "–"),
             limit_status_cell(line.status, line.limit ? fmt::format("≥ {:g} GB/s", *line.limit) : ""),
             verdict}};
}

bool uses_all_hosts_or_gpus(const MatrixLine& line) {
    return line.layout == "all" || line.layout.starts_with("allx") || line.layout.ends_with("xall");
}

/// The cases that left out the same hosts share a row.
Table uncovered_hosts_table(const MatrixSummary& matrix) {
    std::vector<std::pair<const std::vector<std::string>*, std::vector<std::string>>> cases_by_hosts;
    for (const MatrixLine& line : matrix.cases) {
        const std::vector<std::string>& hosts = line.coverage.uncovered;
        if (hosts.empty()) continue;
        auto same = std::ranges::find_if(cases_by_hosts, [&](const auto& entry) { return *entry.first == hosts; });
        if (same == cases_by_hosts.end()) same = cases_by_hosts.insert(same, {&hosts, {}});
        same->second.push_back(describe(PlannedCase{line.layout, line.test, line.variant, line.bytes}));
    }
    Table table{.headers = {{"Hosts not covered"}, {"Cases"}},
                .remark = "These hosts were left out, or were in a run that did not finish."};
    for (const auto& [hosts, cases] : cases_by_hosts) {
        const bool is_every_case = cases.size() > 1 && cases.size() == matrix.cases.size();
        table.rows.push_back({{{name_hosts(*hosts)}, {is_every_case ? "every case" : list_of(cases, cases.size())}}});
    }
    return table;
}

Card matrix_card(const Report& report, const MatrixSummary& matrix) {
    Table table{.headers = {{"Layout"},
                            {"Test"},
                            number_cell("Size"),
                            {"Variant"},
                            number_cell("Bus bandwidth"),
                            {"Limit"},
                            {"Verdict"}}};
    for (const MatrixLine& line : matrix.cases) table.rows.push_back(matrix_cells(report, line));
    if (std::ranges::any_of(matrix.cases, uses_all_hosts_or_gpus))
        table.remark =
            "A layout such as 2x4 has 2 hosts with 4 ranks on each, and “all” means every host or every GPU.";
    if (!matrix.repeated.empty()) {
        add_sentence(table.remark,
                     fmt::format("These runs were repeated later, so they do not count towards the verdict: {}.",
                                 list_of(matrix.repeated)));
    }
    Card card{.title = matrix.name,
              .badge = verdict_cell(matrix.verdict),
              .subtitle = fmt::format("Hosts: {}. Latest preflight: {}.", fold_hosts(matrix.hosts),
                                      matrix.preflight ? rollcall::name_of(*matrix.preflight) : "not run"),
              .tables = {table}};
    if (Table uncovered = uncovered_hosts_table(matrix); !uncovered.rows.empty())
        card.tables.push_back(std::move(uncovered));

    Table remarks{.headers = {{"Kind"}, {"Findings and notes on the matrix"}}};
    for (const Finding& finding : fold_findings(matrix.findings))
        remarks.rows.push_back({{verdict_cell(finding.kind), {finding.text}}});
    for (const std::string& note : matrix.notes) remarks.rows.push_back({{{.text = "note", .tone = "quiet"}, {note}}});
    if (!remarks.rows.empty()) card.tables.push_back(remarks);
    return card;
}

}  // namespace

Section matrix_section(const Report& report) {
    Section section{"Matrix", "matrix"};
    const std::size_t count = report.matrices.size();
    for (std::size_t nth = 0; nth < std::min(count, max_matrix_cards); ++nth)
        section.cards.push_back(matrix_card(report, report.matrices[count - 1 - nth]));
    if (count > max_matrix_cards)
        section.remark = fmt::format("These are the latest {} of {}.", max_matrix_cards, count);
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
