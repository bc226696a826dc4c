#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/bytes.hpp"
#include "core/statistics.hpp"
#include "report/model/wording.hpp"
#include "report/page/sections.hpp"

namespace rollcall::reports {
namespace {

constexpr std::size_t max_trends = 32;
/// Runs that are closer together than this are drawn in order, not by date.
constexpr std::int64_t min_dated_span_s = std::int64_t{3} * 86'400;

bool is_of_busbw(const Trend& trend) { return trend.figure == "busbw"; }

std::string trend_value(const Trend& trend, double value) {
    if (trend.burn) return with_unit(value, trend.burn->unit);
    return is_of_busbw(trend) ? rate_text(value) : time_text(value);
}

std::string trend_title(const Trend& trend) {
    if (trend.burn) return "Rate of " + work_text(*trend.burn);
    if (trend.figure == "step_us") return "Time of one step";
    return fmt::format("{} at {}", is_of_busbw(trend) ? "Bus bandwidth" : "Latency", format_bytes(trend.bytes));
}

std::string trend_case(const Trend& trend) {
    if (trend.figure == "step_us") return "digest " + trend.digest;
    if (trend.burn) {
        const bool has_other_models = trend.burn->model != trend.shape.model;
        return fmt::format("{} phase, slowest {}", trend.burn->phase, has_other_models ? trend.burn->model : "rank");
    }
    return case_text(trend.dtype, trend.op, trend.root) + (trend.shape.split.empty() ? "" : ", worst group");
}

Chart trend_chart(const Trend& trend) {
    const auto time_of = [](const TrendPoint& point) { return unix_time_of(point.started).value_or(-1); };
    const bool by_date = std::ranges::all_of(trend.points, [&](const auto& point) { return time_of(point) >= 0; }) &&
                         time_of(trend.points.back()) - time_of(trend.points.front()) >= min_dated_span_s;
    Series all{"each run"};
    Series failed{.name = "did not pass", .is_joined = false, .marks_failures = true};
    for (const TrendPoint& point : trend.points) {
        all.samples.push_back({static_cast<double>(by_date ? time_of(point) : std::ssize(all.samples) + 1),
                               point.judged.value, fmt::format("{}, {}", date_text(point.started), point.run_id),
                               trend_value(trend, point.judged.value)});
        if (is_good(point.verdict)) continue;
        failed.samples.push_back(all.samples.back());
        failed.samples.back().value = rollcall::name_of(point.verdict);
    }
    const std::optional<double> limit = trend.points.back().judged.limit;
    return draw({trend_title(trend),
                 (trend.burn           ? trend.burn->unit + ", "
                  : is_of_busbw(trend) ? "GB/s, "
                                       : "") +
                     trend_case(trend),
                 by_date ? "Date (UTC)" : "Run, oldest first",
                 by_date ? Scale::date : Scale::count,
                 is_of_busbw(trend) || trend.burn ? Scale::rate : Scale::time,
                 {all, failed},
                 limit,
                 "latest limit, " + trend_value(trend, limit.value_or(0))});
}

TableRow trend_line(const Trend& trend) {
    std::vector<double> values;
    for (const TrendPoint& point : trend.points) {
        if (std::isfinite(point.judged.value)) values.push_back(point.judged.value);
    }
    const Statistics all = statistics_of(values);
    const auto cell = [&](double value) { return number_cell(trend_value(trend, values.empty() ? NAN : value)); };
    const double latest = trend.points.back().judged.value;
    return {{{trend_title(trend), trend_case(trend)},
             number_cell(figure_text(static_cast<double>(trend.points.size()))),
             cell(all.min),
             cell(all.p50),
             cell(all.max),
             cell(latest),
             number_cell(change_text(latest, all.p50))}};
}

}  // namespace

Section trend_section(const Report& report) {
    Section section{"Trend over runs", "trend"};
    // Every shape keeps its first two trends when the list is cut, so that a sweep of many types hides no other test.
    std::map<Shape, std::size_t> seen;
    std::vector<std::pair<std::size_t, const Trend*>> ordered;
    ordered.reserve(report.trends.size());
    for (const Trend& trend : report.trends) ordered.emplace_back(seen[trend.shape]++ / 2, &trend);
    std::ranges::sort(ordered);
    if (ordered.size() > max_trends) {
        section.remark = fmt::format("This section shows {} of {}. The JSON report has all of them.", max_trends,
                                     amount_text(ordered.size(), "trend"));
        ordered.resize(max_trends);
    }

    std::map<Shape, std::size_t> card_index_of;
    std::set<std::pair<Shape, WorkKind>> charted;
    for (const auto& [order, trend] : ordered) {
        const auto [entry, is_new] = card_index_of.try_emplace(trend->shape, section.cards.size());
        if (is_new) {
            const std::string& model = trend->shape.model;
            section.cards.push_back({.title = trend->shape.test,
                                     .subtitle = size_text(trend->shape) + (model.empty() ? "" : ", " + model),
                                     .tables = {{.headers = {{"Figure"},
                                                             number_cell("Runs"),
                                                             number_cell("Lowest"),
                                                             number_cell("Median"),
                                                             number_cell("Highest"),
                                                             number_cell("Latest"),
                                                             number_cell("Latest against median")}}}});
        }
        Card& card = section.cards[entry->second];
        if (!trend->burn || charted.emplace(trend->shape, trend->burn->kind).second) {
            card.charts.push_back(trend_chart(*trend));
        } else {
            card.tables[0].remark =
                "Only the first type of products, the first copy and the first collective of a phase have a chart.";
        }
        card.tables[0].rows.push_back(trend_line(*trend));
    }
    if (!ordered.empty())
        add_sentence(section.remark,
                     "A trend includes only runs with the same test, job size, devices, case and message size.");
    return section;
}

}  // namespace rollcall::reports
