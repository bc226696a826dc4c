#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "report/model/wording.hpp"
#include "report/page/sections.hpp"

// The sections that only the report of one host has.

namespace rollcall::reports {
namespace {

constexpr std::size_t max_figure_columns = 8;
constexpr std::size_t max_figure_parts = 64;
constexpr std::size_t max_runs_of_a_host = 400;

std::vector<std::string> distinct_in(std::span<const PeerFigure> figures, std::string PeerFigure::*member) {
    std::vector<std::string> values;
    for (const PeerFigure& figure : figures) {
        if (std::ranges::count(values, figure.*member) == 0) values.push_back(figure.*member);
    }
    return values;
}

/// A row for each kind of work, and a column for each of `parts`.
Table figures_table(std::span<const PeerFigure> figures, std::span<const std::string> parts) {
    Table table{.headers = {{"Work"}, number_cell("Peers")}};
    for (const std::string& part : parts) table.headers.push_back(number_cell(part));
    for (const std::string& work : distinct_in(figures, &PeerFigure::work)) {
        std::vector<Cell> cells(table.headers.size(), number_cell("–"));
        cells[0] = {.text = work, .tone = "name"};
        for (const PeerFigure& figure : figures) {
            const auto part = std::ranges::find(parts, figure.part);
            if (figure.work != work || part == parts.end()) continue;
            cells[0].text = fmt::format("{} ({})", work, figure.unit);
            if (figure.peer_value) cells[1].text = figure_text(*figure.peer_value);
            const bool differs = figure.peer_value && std::abs(figure.value / *figure.peer_value - 1) >= 0.01;
            cells[2 + (part - parts.begin())] =
                number_cell(figure_text(figure.value), differs ? change_text(figure.value, *figure.peer_value) : "");
        }
        table.rows.push_back({std::move(cells)});
    }
    return table;
}

Cell share_of_peers_cell(std::optional<double> share) {
    return number_cell(share ? fmt::format("{:.0f}%", 100 * *share) : "–");
}

}  // namespace

Section peer_figures_section(const Report& report) {
    Section section{"Figures beside its peers", "figures"};
    for (const RunDetail& detail : report.details) {
        std::vector<PeerFigure> figures = report.host->figures;
        std::erase_if(figures, [&](const PeerFigure& figure) { return figure.run_id != detail.run.run_id; });
        if (figures.empty()) continue;
        Card card{.subtitle =
                      fmt::format("{} · {} · {} · {}", detail.run.test, size_text(summary_of(report, detail).shape),
                                  date_text(detail.run.started), detail.run.run_id)};
        const std::vector<std::string> parts = distinct_in(figures, &PeerFigure::part);
        for (std::size_t at = 0; at < std::min(parts.size(), max_figure_parts); at += max_figure_columns) {
            card.tables.push_back(
                figures_table(figures, std::span(parts).subspan(at, std::min(max_figure_columns, parts.size() - at))));
        }
        if (parts.size() > max_figure_parts) card.tables.back().remark = "The JSON report has the other parts.";
        section.cards.push_back(std::move(card));
    }
    if (!section.cards.empty())
        section.remark =
            "The peers' figure is the median of all similar parts in that run. A difference of 1% or more is shown.";
    return section;
}

Section host_parts_section(const HostCase& host) {
    Section section{"Parts", "parts"};
    if (host.parts.empty()) return section;
    section.cards = {{.tables = parts_tables({.parts = host.parts}, {})}};
    for (Table& table : section.cards[0].tables) {
        table.is_collapsed = false;
        // The first column only repeats the host's name.
        table.headers.erase(table.headers.begin());
        for (TableRow& row : table.rows) row.cells.erase(row.cells.begin());
    }
    return section;
}

Section host_runs_section(const HostCase& host) {
    Table table{
        .headers = {{"Verdict"}, {"Run"}, {"Started"}, number_cell("Compute"), number_cell("Network"), {"Reason"}},
        .remark = "Each verdict is that of this host. A check or a matrix counts as one run."};
    for (const HostCaseRun& run : host.runs) {
        table.rows.push_back({{verdict_cell(run.verdict),
                               {run.test, run.run_id},
                               {.text = date_text(run.started), .tone = "name"},
                               share_of_peers_cell(run.compute),
                               share_of_peers_cell(run.network),
                               {run.reason}}});
    }
    cut_table(table, max_runs_of_a_host, "run");
    return {"Runs", "runs", "", {{.tables = {table}}}};
}

}  // namespace rollcall::reports
