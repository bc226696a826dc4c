#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>

#include "core/bytes.hpp"
#include "core/text.hpp"
#include "report/model/wording.hpp"
#include "report/page/sections.hpp"

namespace rollcall::reports {
namespace {

constexpr double chart_share_of_a_letter = 0.025;  // on a phone
constexpr std::size_t max_named_bands = 12;

/// A curve that is drawn with a limit shows the slowest rank, because the limit applies to that rank.
Series series_by_size(const Curve& curve, double Speed::*figure, std::string (*text_of)(double), bool has_limit) {
    Series series{curve_text(curve)};
    for (const CurvePoint& point : curve.points) {
        // A size that rounds down to no elements measures nothing.
        if (point.bytes == 0) continue;
        const Speed speed = has_limit ? point.slowest_rank() : Speed{point.time_us, point.busbw};
        std::string value = text_of(speed.*figure);
        if (point.choice.is_known()) value += fmt::format(" ({})", describe(point.choice));
        series.samples.push_back({static_cast<double>(point.bytes), speed.*figure, format_bytes(point.bytes), value});
    }
    return series;
}

/// A band ends halfway to the next measured size, because the choice changes somewhere between the two.
std::vector<Band> choice_bands(const std::vector<const Curve*>& curves) {
    std::set<double> sizes;
    for (const Curve* curve : curves) {
        for (const CurvePoint& point : curve->points) sizes.insert(static_cast<double>(point.bytes));
    }
    sizes.erase(0);
    std::vector<Band> bands;
    for (const ChoiceRange& range : choices_in(curves)) {
        Band band{static_cast<double>(range.min_bytes), static_cast<double>(range.max_bytes),
                  fmt::format("{}", fmt::join(range.names, " or "))};
        if (!is_plottable(Scale::bytes, band.to)) continue;
        if (const auto first = sizes.find(band.from); first != sizes.begin())
            band.from = std::sqrt(band.from * *std::prev(first));
        if (const auto next = sizes.upper_bound(band.to); next != sizes.end()) band.to = std::sqrt(band.to * *next);
        // A label that its band cuts short could read as another choice, as Ring/LL for Ring/LL128.
        const double share = std::log(band.to / band.from) / std::log(*sizes.rbegin() / *sizes.begin());
        if (share < chart_share_of_a_letter * static_cast<double>(band.label.size())) band.label.clear();
        bands.push_back(std::move(band));
    }
    return bands;
}

std::string bands_remark(const std::vector<ChoiceRange>& ranges) {
    std::vector<std::string> texts;
    texts.reserve(ranges.size());
    for (const ChoiceRange& range : ranges) {
        texts.push_back(
            fmt::format("{} ({})", fmt::join(range.names, " or "), describe_sizes(range.min_bytes, range.max_bytes)));
    }
    return fmt::format("The bands are NCCL's choices: {}.", list_of(texts, max_named_bands));
}

std::optional<double> limit_if_any(double limit) { return limit > 0 ? std::optional(limit) : std::nullopt; }

std::vector<Chart> size_charts(const RunDetail& detail, const RunSummary& summary) {
    const Run& run = detail.run;
    std::vector<const Curve*> curves = curves_by_priority(detail, summary);
    if (std::ranges::none_of(curves, [](const Curve* curve) { return curve->points.size() > 1; })) return {};
    curves.resize(std::min(curves.size(), max_series));

    const auto whose = [](double limit) { return limit > 0 ? " on the slowest rank" : ""; };
    Plot busbw{.title = "Bus bandwidth",
               .subtitle = fmt::format("GB/s{}, higher is better", whose(run.min_busbw)),
               .x_title = "Message size",
               .reference = limit_if_any(run.min_busbw),
               .reference_name = fmt::format("limit at the largest size, {}", rate_text(run.min_busbw))};
    Plot latency{.title = "Latency",
                 .subtitle = fmt::format("time of one call{}, lower is better", whose(run.max_latency_us)),
                 .x_title = "Message size",
                 .y_scale = Scale::log_time,
                 .reference = limit_if_any(run.max_latency_us),
                 .reference_name = fmt::format("limit at the smallest size, {}", time_text(run.max_latency_us))};
    for (const Curve* curve : curves) {
        busbw.all_series.push_back(series_by_size(*curve, &Speed::busbw, rate_text, run.min_busbw > 0));
        latency.all_series.push_back(series_by_size(*curve, &Speed::time_us, time_text, run.max_latency_us > 0));
    }
    busbw.bands = latency.bands = choice_bands(curves);
    std::vector charts{draw(std::move(busbw)), draw(std::move(latency))};
    if (!charts[0].bands.empty()) add_sentence(charts[0].remark, bands_remark(choices_in(curves)));
    if (curves.size() == detail.curves.size()) return charts;
    for (Chart& chart : charts) {
        add_sentence(chart.remark,
                     fmt::format("The chart shows {} of {}, starting with any that missed a limit or had wrong data.",
                                 curves.size(), amount_text(detail.curves.size(), "curve")));
    }
    return charts;
}

Chart rank_times_chart(const RankTimes& rank_times) {
    Series series{.name = "each rank", .is_joined = false};
    for (const RankTime& each : rank_times.ranks) {
        series.samples.push_back(
            {static_cast<double>(each.rank), 100 * (each.time_us / rank_times.median_us - 1), rank_text(each),
             fmt::format("{} ({})", time_text(each.time_us), change_text(each.time_us, rank_times.median_us))});
    }
    std::ranges::sort(series.samples, {}, &ChartPoint::x);
    return draw({"Time by rank",
                 "difference from the median, at " + rank_times.row,
                 "Rank",
                 Scale::count,
                 Scale::percent,
                 {series},
                 0,
                 "median, " + time_text(rank_times.median_us)});
}

Chart time_series_chart(const TimeSeries& time_series, bool is_soak) {
    std::vector<Series> all_series{{"mean"}, {"median iteration"}, {"99th percentile"}, {"worst iteration"}};
    for (const CycleTime& cycle_time : time_series.cycle_times) {
        const double times[] = {cycle_time.time_us, cycle_time.soak.p50_us, cycle_time.soak.p99_us,
                                cycle_time.soak.worst_us};
        // In a long run, later cycles are stored as summaries, whose numbers start again from 0.
        const auto nth = all_series[0].samples.size();
        const std::string at =
            fmt::format("{} {}", cycle_time.soak.samples > 0 ? "summary" : "cycle", cycle_time.cycle);
        for (std::size_t i = 0; i < (cycle_time.soak.samples > 0 ? all_series.size() : 1); ++i) {
            all_series[i].samples.push_back({static_cast<double>(nth), times[i], at, time_text(times[i])});
        }
    }
    return draw({is_soak ? "Time through the soak" : "Time by cycle", time_series.row,
                 is_soak ? "Summary, in order" : "Cycle, in order", Scale::count,
                 is_soak ? Scale::log_time : Scale::time, all_series});
}

/// For the case that has the slowest group.
Chart group_chart(const RunSummary& summary) {
    const CaseSummary& worst =
        *std::ranges::min_element(summary.cases, {}, [](const CaseSummary& each) { return each.busbw.value; });
    Series series{.name = "each group", .is_joined = false};
    for (const CaseSummary& each : summary.cases) {
        if (each.dtype != worst.dtype || each.op != worst.op || each.root != worst.root) continue;
        series.samples.push_back({static_cast<double>(each.group), each.busbw.value,
                                  fmt::format("group {}, {}", each.group, format_bytes(each.busbw.bytes)),
                                  rate_text(each.busbw.value)});
    }
    std::ranges::sort(series.samples, {}, &ChartPoint::x);
    return draw({"Bus bandwidth by group",
                 fmt::format("GB/s at the largest size, {}", case_text(worst.dtype, worst.op, worst.root)),
                 "Group",
                 Scale::count,
                 Scale::rate,
                 {series},
                 worst.busbw.limit,
                 "limit, " + rate_text(worst.busbw.limit.value_or(0))});
}

}  // namespace

std::vector<Chart> charts_of(const RunDetail& detail, const RunSummary& summary) {
    std::vector<Chart> charts = size_charts(detail, summary);
    if (!summary.cases.empty() && summary.cases[0].group >= 0) charts.push_back(group_chart(summary));
    if (detail.time_series) charts.push_back(time_series_chart(*detail.time_series, detail.run.method.is_soak()));
    if (detail.rank_times) charts.push_back(rank_times_chart(*detail.rank_times));
    return charts;
}

std::vector<const Curve*> curves_by_priority(const RunDetail& detail, const RunSummary& summary) {
    std::vector<const Curve*> curves;
    curves.reserve(detail.curves.size());
    for (const Curve& curve : detail.curves) curves.push_back(&curve);
    std::ranges::stable_partition(curves, [](const Curve* curve) { return !curve->in_place; });
    std::ranges::stable_partition(curves, [&](const Curve* curve) {
        return std::ranges::any_of(summary.cases, [&](const CaseSummary& each) {
            return each.has_fault() && each.root == curve->root && each.dtype == curve->dtype && each.op == curve->op;
        });
    });
    return curves;
}

std::vector<ChoiceRange> choices_in(const std::vector<const Curve*>& curves) {
    std::vector<Row> rows;
    for (const Curve* curve : curves) {
        for (const CurvePoint& point : curve->points) {
            if (point.bytes > 0) rows.push_back({.bytes = point.bytes, .choice = point.choice});
        }
    }
    return choices_by_size(rows);
}

std::string rank_text(const RankTime& rank) {
    return fmt::format("rank {}{}{}", rank.rank, rank.host.empty() ? "" : " on ", rank.host);
}

std::string curve_text(const Curve& curve) {
    const char* const placement = !curve.in_place ? "out of place"
                                  : curve.staged  ? "in place (includes a copy)"
                                                  : "in place";
    return fmt::format("{}, {}", case_text(curve.dtype, curve.op, curve.root), placement);
}

}  // namespace rollcall::reports
