#include "report/page/page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "core/text.hpp"
#include "core/version.hpp"
#include "report/model/wording.hpp"
#include "report/page/headline.hpp"
#include "report/page/sections.hpp"

namespace rollcall::reports {
namespace {

std::vector<Cell> metadata_of(const Report& report) {
    std::vector<Cell> cells;
    const auto add = [&](const char* name, const std::string& text) {
        if (!text.empty()) cells.push_back({text, name});
    };
    std::vector<std::string> dates;
    std::vector<std::string> tests;
    std::vector<std::string> models;
    const auto add_unique = [](std::vector<std::string>& names, const std::string& name) {
        if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
    };
    for (const RunSummary& run : report.runs) {
        if (!run.started.empty()) dates.push_back(run.started);
        add_unique(tests, run.shape.test);
        add_unique(models, run.shape.model);
    }
    if (report.host) {
        dates.clear();
        for (const HostCaseRun& run : report.host->runs) {
            if (!run.started.empty()) dates.push_back(run.started);
        }
    }
    if (report.runs.size() == 1) add("Run", report.runs[0].run_id);
    if (report.runs.size() > 1) add("Tests", list_of(tests, 4));
    add("Devices", list_of(models, 3));
    if (!dates.empty()) add(dates.size() == 1 ? "Started" : "First run", date_text(dates.back()));
    if (dates.size() > 1) add("Latest run", date_text(dates.front()));
    add("File", report.source);
    add("Filters", report.filters);
    return cells;
}

std::vector<Section> detail_sections(const Report& report) {
    std::vector<Section> sections;
    if (report.host) {
        sections = {host_runs_section(*report.host), telemetry_section(report), settings_section(report)};
    } else {
        sections = {matrix_section(report),    cases_section(report),     trend_section(report),   runs_section(report),
                    telemetry_section(report), inventory_section(report), settings_section(report)};
    }
    for (Section& section : sections) section.is_collapsed = true;
    // Without a fault, the reader of one matrix or one run has come for its figures.
    if (report.faults.empty() && !report.host) {
        if (only_matrix(report) != nullptr) sections[0].is_collapsed = false;
        if (report.runs.size() == 1) sections[1].is_collapsed = false;
    }
    return sections;
}

}  // namespace

Page make_page(const Report& report) {
    const Headline headline = headline_of(report);
    Page page{verdict_cell(headline.verdict), headline.text,         headline.summary, metadata_of(report),
              fault_sections(report),         std::string(version())};
    page.sections.push_back(findings_section(report));
    page.sections.push_back(hosts_section(report));
    if (report.host) {
        page.sections.push_back(peer_figures_section(report));
        page.sections.push_back(host_parts_section(*report.host));
    }
    std::ranges::move(detail_sections(report), std::back_inserter(page.sections));
    std::erase_if(page.sections,
                  [](const Section& section) { return section.cards.empty() && section.remark.empty(); });
    return page;
}

std::string format_html(const Report& report) { return format_html(make_page(report)); }

std::string format_markdown(const Report& report) {
    Page page = make_page(report);
    // That section has only charts, and Markdown has none.
    std::erase_if(page.sections, [](const Section& section) { return section.anchor == telemetry_anchor; });
    return format_markdown(page);
}

Cell verdict_cell(Verdict verdict) {
    const char* const tone = verdict == Verdict::pass      ? "good"
                             : verdict == Verdict::skipped ? "quiet"
                             : verdict < Verdict::error    ? "warn"
                                                           : "bad";
    return {.text = std::string(rollcall::name_of(verdict)), .tone = tone};
}

Cell limit_status_cell(LimitStatus status, std::string annotation) {
    const char* const tone = status == LimitStatus::met ? "good" : status == LimitStatus::missed ? "warn" : "quiet";
    return {limit_status_text(status), std::move(annotation), tone};
}

Cell number_cell(std::string text, std::string annotation) {
    return {.text = std::move(text), .annotation = std::move(annotation), .is_number = true};
}

Cell wrong_cell(std::int64_t wrong) {
    if (wrong < 0) return {.text = "not verified", .tone = "quiet", .is_number = true};
    return {.text = figure_text(static_cast<double>(wrong)), .tone = wrong > 0 ? "bad" : "", .is_number = true};
}

std::string anchor_of(const Report& report, const std::string& run_id) {
    for (std::size_t nth = 0; nth < report.details.size(); ++nth) {
        if (report.details[nth].run.run_id == run_id) return fmt::format("run-{}", nth + 1);
    }
    return "";
}

const RunSummary& summary_of(const Report& report, const RunDetail& detail) {
    return *std::ranges::find(report.runs, detail.run.run_id, &RunSummary::run_id);
}

void cut_table(Table& table, std::size_t max_count, std::string_view noun) {
    if (table.rows.size() <= max_count) return;
    add_sentence(table.remark, fmt::format("This table shows {} of {}. The JSON report has all of them.", max_count,
                                           amount_text(table.rows.size(), noun)));
    table.rows.resize(max_count);
}

void fold_rest(Table table, std::size_t shown, std::string title, Card& card) {
    if (table.rows.size() <= shown) return card.tables.push_back(std::move(table));
    Table rest{.title = std::move(title), .headers = table.headers, .is_collapsed = true};
    rest.rows.assign(table.rows.begin() + static_cast<std::ptrdiff_t>(shown), table.rows.end());
    table.rows.resize(shown);
    if (shown > 0) {
        card.tables.push_back(std::move(table));
    } else {
        rest.remark = table.remark;
    }
    card.tables.push_back(std::move(rest));
}

void add_sentence(std::string& text, std::string_view sentence) {
    if (sentence.empty()) return;
    if (!text.empty()) text += ' ';
    text += sentence;
}

}  // namespace rollcall::reports
