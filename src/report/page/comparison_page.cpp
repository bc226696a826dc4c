#include "report/page/comparison_page.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "compare/shown_cases.hpp"
#include "core/bytes.hpp"
#include "core/fold_findings.hpp"
#include "core/text.hpp"
#include "core/version.hpp"
#include "report/model/wording.hpp"
#include "report/page/sections.hpp"

namespace rollcall::reports {
namespace {

using ComparedSweep = std::span<const ComparedCase>;

const char* placement_name(bool in_place) { return in_place ? "in place" : "out of place"; }

std::size_t count_outcome(const Comparison& comparison, CaseOutcome outcome) {
    std::size_t count = 0;
    for (const ComparedSetup& compared : comparison.setups)
        count += std::ranges::count(compared.cases, outcome, &ComparedCase::outcome);
    return count;
}

Chart compared_times_chart(ComparedSweep sweep) {
    Plot plot{.title = "Time of one call",
              .subtitle = "lower is better",
              .x_title = "Message size",
              .y_scale = Scale::log_time};
    for (const bool in_place : {false, true}) {
        for (const auto& [side, time_us] :
             {std::pair("base", &ComparedCase::base_us), {"new", &ComparedCase::new_us}}) {
            Series series{fmt::format("{}, {}", side, placement_name(in_place))};
            for (const ComparedCase& each : sweep) {
                if (each.which.in_place != in_place || each.which.bytes == 0 || each.*time_us <= 0) continue;
                series.samples.push_back({static_cast<double>(each.which.bytes), each.*time_us,
                                          format_bytes(each.which.bytes), time_text(each.*time_us)});
            }
            plot.all_series.push_back(std::move(series));
        }
    }
    return draw(std::move(plot));
}

/// The cases of a load test or a replay have no order of size, so they are plotted in the order of their table.
Chart compared_changes_chart(ComparedSweep sweep) {
    // A higher limit would flatten the changes, and more names would not fit on a phone.
    constexpr double max_drawn_limit_percent = 100;
    constexpr std::size_t max_named_rows = 8;
    const bool is_load = sweep.front().which.work_kind.has_value();
    const bool by_size = sweep.front().which.is_swept_size();
    Series out_of_place{.name = by_size ? placement_name(false) : "change", .is_joined = by_size};
    Series in_place{placement_name(true)};
    Series limit{"limit"};
    Series slower{.name = "slower than the limit", .is_joined = false, .marks_failures = true};
    std::vector<std::string> names;
    double row = 0;
    for (const ComparedCase& each : sweep) {
        ++row;
        if (!each.has_both() || (by_size && each.which.bytes == 0)) continue;
        const auto point_at = [&](double time_percent) {
            const double percent = is_load ? rate_change_percent(time_percent) : time_percent;
            return ChartPoint{by_size ? static_cast<double>(each.which.bytes) : row, percent,
                              by_size ? format_bytes(each.which.bytes) : describe(each.which),
                              fmt::format("{:+.1f}%", percent)};
        };
        const ChartPoint point = point_at(each.change_percent());
        (each.which.in_place ? in_place : out_of_place).samples.push_back(point);
        if (each.outcome == CaseOutcome::slower) slower.samples.push_back(point);
        if (each.limit_percent <= max_drawn_limit_percent &&
            (limit.samples.empty() || limit.samples.back().x < point.x))
            limit.samples.push_back(point_at(each.limit_percent));
        names.push_back(each.which.dtype);
    }
    Chart chart =
        draw({.title = is_load ? "Change in rate" : "Change in time",
              .subtitle = fmt::format("from the baseline, {} is better", is_load ? "higher" : "lower"),
              .x_title = by_size ? "Message size" : "Row of the table",
              .x_scale = by_size ? Scale::bytes : Scale::count,
              .y_scale = Scale::percent,
              .all_series = {std::move(out_of_place), std::move(in_place), std::move(limit), std::move(slower)}});
    if (!is_load || sweep.size() > max_named_rows || chart.drawn_series.empty()) return chart;
    const std::vector<Marker>& markers = chart.drawn_series.front().markers;
    if (markers.size() != names.size()) return chart;
    chart.x_title = "Work";
    chart.x_ticks.clear();
    for (std::size_t nth = 0; nth < names.size(); ++nth) chart.x_ticks.push_back({markers[nth].x, names[nth]});
    return chart;
}

Cell outcome_cell(CaseOutcome outcome) {
    constexpr const char* tones[] = {"quiet", "warn", "bad", "good", "bad", "quiet"};
    return {.text = std::string(rollcall::name_of(outcome)), .tone = tones[static_cast<int>(outcome)]};
}

std::string compared_case_name(const CaseKey& which) {
    if (which.is_replayed()) return describe_call(which);
    return which.work_kind ? which.dtype : placement_name(which.in_place);
}

Table compared_cases_table(ComparedSweep sweep) {
    const std::optional<WorkKind> kind = sweep.front().which.work_kind;
    const std::string unit = kind ? std::string(unit_of(*kind)) : "µs";
    Table table{.title = "Figures",
                .headers = {{sweep.front().which.is_swept_size() ? "Placement" : "Work"},
                            number_cell("Size"),
                            number_cell("Base, " + unit),
                            number_cell("New, " + unit),
                            number_cell("Change"),
                            number_cell("Noise"),
                            number_cell("Limit"),
                            {"Outcome"}},
                .remark = "Noise is the standard deviation of one run. A change beyond the limit is SLOW."};
    const bool shows_choices =
        std::ranges::any_of(sweep, [](const ComparedCase& each) { return each.new_choice.is_known(); });
    if (shows_choices) table.headers.push_back({"NCCL's choice"});
    for (const ComparedCase& each : sweep) {
        const CaseKey& which = each.which;
        std::vector<Cell> cells{
            {compared_case_name(which), which.model},
            number_cell(which.is_swept_size() ? format_bytes(which.bytes) : describe_work_size(which))};
        for (std::string& figure : figures_of(each)) cells.push_back(number_cell(std::move(figure)));
        cells.push_back(outcome_cell(each.outcome));
        if (shows_choices) cells.push_back({choices_of(each)});
        table.rows.push_back({std::move(cells)});
    }
    return table;
}

Card compared_sweep_card(ComparedSweep sweep, bool is_first) {
    Card card{.title = describe_sweep(sweep.front().which), .tables = {compared_cases_table(sweep)}};
    for (const CaseOutcome outcome :
         {CaseOutcome::faster, CaseOutcome::unclear, CaseOutcome::missing, CaseOutcome::slower}) {
        if (std::ranges::count(sweep, outcome, &ComparedCase::outcome) > 0) card.badge = outcome_cell(outcome);
    }
    card.is_collapsed = !card.badge && !is_first;
    // A folded table is not printed.
    card.tables[0].is_collapsed = !card.badge && sweep.front().which.is_swept_size();
    if (sweep.front().which.is_swept_size()) card.charts.push_back(compared_times_chart(sweep));
    card.charts.push_back(compared_changes_chart(sweep));
    std::erase_if(card.charts, [](const Chart& chart) { return chart.drawn_series.empty(); });
    return card;
}

Card compared_sides_card(const ComparedSetup& compared) {
    Card card{.notes = {"Base: " + describe_runs(compared.base_runs), "New: " + describe_runs(compared.new_runs)}};
    Table table{.headers = {{"What else changed"}, {"Kind"}, {"Base"}, {"New"}},
                .remark = "These are possible causes, not a diagnosis."};
    for (const Change& change : compared.changes) {
        table.rows.push_back(
            {{{change.name}, {std::string(rollcall::name_of(change.kind))}, {change.before}, {change.after}}});
    }
    if (!table.rows.empty()) {
        card.tables.push_back(std::move(table));
    } else if (!compared.cases.empty()) {
        card.notes.emplace_back("No recorded version, setting or transport changed.");
    }
    return card;
}

Section compared_setup_section(const ComparedSetup& compared, std::size_t number) {
    const ShownCases shown = cases_to_show(compared.cases);
    Section section{
        describe(compared.setup), fmt::format("setup-{}", number), shown.remark, {compared_sides_card(compared)}};
    for (const ComparedSweep sweep : shown.sweeps)
        section.cards.push_back(compared_sweep_card(sweep, section.cards.size() == 1));
    return section;
}

Section comparison_findings_section(const Comparison& comparison) {
    Table table{.headers = {{"Verdict"}, {"Finding"}}};
    std::vector<Finding> findings = fold_findings(comparison.findings);
    std::ranges::stable_sort(findings, std::greater{}, &Finding::kind);
    for (const Finding& finding : findings) table.rows.push_back({{verdict_cell(finding.kind), {finding.text}}});
    Section section{findings.empty() ? "Notes" : "Findings", "findings"};
    if (!findings.empty()) section.cards.push_back({.tables = {std::move(table)}});
    if (!comparison.notes.empty()) section.cards.push_back({.notes = comparison.notes});
    return section;
}

std::string comparison_headline(const Comparison& comparison, Verdict verdict) {
    if (is_good(verdict)) return "Nothing is slower than the baseline";
    const std::size_t slower = count_outcome(comparison, CaseOutcome::slower);
    if (slower > 0) return fmt::format("Slower than the baseline in {}", amount_text(slower, "case"));
    return "The new runs did not pass the comparison";
}

std::string comparison_overview(const Comparison& comparison) {
    std::vector<std::string> counts;
    for (const auto& [outcome, words] : {std::pair(CaseOutcome::slower, "slower"),
                                         {CaseOutcome::unclear, "slower but within the noise"},
                                         {CaseOutcome::missing, "missing from the new runs"},
                                         {CaseOutcome::faster, "faster"},
                                         {CaseOutcome::same, "the same"},
                                         {CaseOutcome::added, "only in the new runs"}}) {
        if (const std::size_t count = count_outcome(comparison, outcome); count > 0)
            counts.push_back(fmt::format("{} {}", count, words));
    }
    return counts.empty() ? "No case could be compared." : fmt::format("Cases: {}.", list_of(counts, counts.size()));
}

}  // namespace

Page comparison_page(const Comparison& comparison, const std::string& base_file, const std::string& new_file) {
    const Verdict verdict = verdict_of(comparison.findings);
    Page page{.verdict = verdict_cell(verdict),
              .headline = comparison_headline(comparison, verdict),
              .summary = comparison_overview(comparison),
              .metadata = {{base_file, "Baseline"}, {new_file, "New runs"}},
              .version = std::string(version())};
    if (!comparison.findings.empty() || !comparison.notes.empty())
        page.sections.push_back(comparison_findings_section(comparison));
    for (std::size_t nth = 0; nth < comparison.setups.size(); ++nth)
        page.sections.push_back(compared_setup_section(comparison.setups[nth], nth + 1));
    return page;
}

}  // namespace rollcall::reports
