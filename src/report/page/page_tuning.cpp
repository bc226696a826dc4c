#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/algorithm_names.hpp"
#include "core/bytes.hpp"
#include "report/model/wording.hpp"
#include "report/page/sections.hpp"

namespace rollcall::reports {
namespace {

constexpr std::size_t max_listed_candidates = 1000;
constexpr std::size_t max_gain_ranges = 60;
constexpr std::size_t max_combination_charts = 4;

std::string gain_text(double percent) { return change_text(100 + percent, 100); }

ChartPoint candidate_point(const TuningRow& row, bool shows_gain) {
    const std::string figure = shows_gain ? gain_text(row.gain_percent) : rate_text(row.busbw);
    const std::string name = describe(row.choice);
    return {static_cast<double>(row.bytes), shows_gain ? row.gain_percent : row.busbw, format_bytes(row.bytes),
            name.empty() ? figure : fmt::format("{} ({})", figure, name)};
}

Plot gain_plot(std::string title, std::string_view detail) {
    return {.title = std::move(title),
            .subtitle = fmt::format("in bandwidth over NCCL's default{}, higher is better", detail),
            .x_title = "Message size",
            .y_scale = Scale::percent};
}

Chart candidates_chart(const std::vector<TuningRow>& rows, Plot plot) {
    Series by_default{"NCCL's default"};
    Series recommended{.name = "recommended", .is_joined = false};
    Series others{.name = "other candidates", .is_joined = false};
    Series corrupt{.name = "gave wrong data", .is_joined = false, .marks_failures = true};
    for (const TuningRow& row : rows) {
        if (row.time_us <= 0 || row.bytes == 0) continue;
        Series* series = &others;
        if (row.outcome == TuningRow::by_default) series = &by_default;
        if (row.outcome == TuningRow::recommended) series = &recommended;
        if (row.outcome == TuningRow::corrupt) series = &corrupt;
        series->samples.push_back(candidate_point(row, plot.y_scale == Scale::percent));
    }
    plot.all_series = {std::move(by_default), std::move(recommended), std::move(others), std::move(corrupt)};
    plot.max_buckets = max_listed_candidates;
    return draw(std::move(plot));
}

/// A line for each algorithm and protocol, through its fastest number of channels at each size.
std::vector<Chart> combination_charts(const std::vector<TuningRow>& rows) {
    std::map<std::string, std::vector<ChartPoint>> lines;
    for (const TuningRow& row : rows) {
        if (row.time_us <= 0 || row.bytes == 0 || !row.choice.is_known() || row.outcome == TuningRow::corrupt) continue;
        std::vector<ChartPoint>& line = lines[name_choice(row.choice)];
        const ChartPoint point = candidate_point(row, true);
        if (line.empty() || line.back().x < point.x) line.push_back(point);
        if (line.back().y < point.y) line.back() = point;
    }
    std::vector<Plot> plots;
    for (auto& [name, line] : lines) {
        if (plots.empty() || plots.back().all_series.size() == max_series) {
            if (plots.size() == max_combination_charts) break;
            plots.push_back(gain_plot("Gain by algorithm and protocol", ", on the best number of channels"));
        }
        plots.back().all_series.push_back({name, std::move(line)});
    }
    std::vector<Chart> charts;
    for (Plot& plot : plots) charts.emplace_back(draw(std::move(plot))).has_legend = true;
    return charts;
}

Table gains_table(const std::vector<GainRange>& ranges) {
    Table table{.title = "Gain by range of size",
                .headers = {{"Sizes"}, {"NCCL's default"}, {"Recommended"}, number_cell("Gain in bandwidth")},
                .remark =
                    "A change is recommended only where its gain exceeded the noise and the tolerance in fresh "
                    "measurements."};
    for (const GainRange& range : ranges) {
        std::string gain = gain_text(range.least_gain_percent);
        if (const std::string most = gain_text(range.most_gain_percent); most != gain) gain += " to " + most;
        table.rows.push_back(
            {{{describe_sizes(range.min_bytes, range.max_bytes)},
              {range.by_default.value_or("not known")},
              {.text = range.recommended.value_or("no change"), .tone = range.recommended ? "name" : "quiet"},
              number_cell(range.recommended ? gain : "")}});
    }
    cut_table(table, max_gain_ranges, "range");
    return table;
}

Cell tuning_outcome_cell(const std::string& outcome) {
    if (outcome == TuningRow::corrupt) return {.text = outcome, .tone = "bad"};
    if (outcome == TuningRow::recommended) return {.text = outcome, .tone = "good"};
    return {.text = outcome, .tone = outcome == TuningRow::by_default ? "name" : "quiet"};
}

Table candidates_table(const std::vector<TuningRow>& rows, bool has_gains) {
    Table table{.title = has_gains ? "Candidates" : "Candidates of a search that gave no result",
                .headers = {number_cell("Size"),
                            {"Candidate"},
                            {"Outcome"},
                            number_cell("Samples"),
                            number_cell("Time (µs)"),
                            number_cell("busbw (GB/s)"),
                            number_cell("Gain"),
                            number_cell("Noise"),
                            number_cell("Wrong elements")},
                .remark =
                    "A dropped candidate was clearly slower, so it was not measured in full. An unconfirmed one led, "
                    "but not in fresh measurements. Noise is the standard error of the gain.",
                .is_collapsed = true};
    for (const TuningRow& row : rows) {
        const bool is_timed = row.time_us > 0;
        const bool has_gain = has_gains && is_timed && row.outcome != TuningRow::by_default;
        const bool names_channels = row.choice.channels > 0 && row.choice.channels != row.requested_channels;
        table.rows.push_back(
            {{number_cell(format_bytes(row.bytes)),
              {name_candidate(row), names_channels ? "ran on " + amount_text(row.choice.channels, "channel") : ""},
              tuning_outcome_cell(row.outcome),
              number_cell(figure_text(row.samples)),
              number_cell(is_timed ? figure_text(row.time_us) : ""),
              number_cell(is_timed ? figure_text(row.busbw) : ""),
              number_cell(has_gain ? gain_text(row.gain_percent) : ""),
              number_cell(has_gain && row.noise_percent > 0 ? fmt::format("{:.1f}%", row.noise_percent) : ""),
              row.outcome == TuningRow::refused ? number_cell("") : wrong_cell(row.wrong)}});
    }
    cut_table(table, max_listed_candidates, "line");
    return table;
}

}  // namespace

void add_tuning(const TuningDetail& tuning, Card& card) {
    std::vector<Chart> charts{
        candidates_chart(tuning.rows, {"Bus bandwidth of every candidate", "GB/s, higher is better", "Message size"})};
    // A search that ended early has computed no gains, and its zeros would read as "the default is best".
    const bool has_gains = !tuning.ranges.empty();
    if (has_gains) {
        charts.push_back(candidates_chart(tuning.rows, gain_plot("Gain of every candidate", "")));
        std::ranges::move(combination_charts(tuning.rows), std::back_inserter(charts));
        card.tables.push_back(gains_table(tuning.ranges));
    }
    std::erase_if(charts, [](const Chart& chart) { return chart.drawn_series.empty(); });
    card.charts.insert(card.charts.begin(), charts.begin(), charts.end());
    card.tables.push_back(candidates_table(tuning.rows, has_gains));
}

}  // namespace rollcall::reports
