#include "report/page/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "report/model/wording.hpp"

namespace rollcall::reports {
namespace {

constexpr std::size_t most_stretches = 150;
constexpr std::size_t most_full_markers = 48;

struct Bounds {
    double least = std::numeric_limits<double>::max();
    double most = 0;

    void take_in(double value) {
        least = std::min(least, value);
        most = std::max(most, value);
    }
};

std::vector<Sample> extremes_of(std::span<const Sample> samples) {
    std::vector<Sample> kept;
    for (std::size_t nth = 0; nth < most_stretches; ++nth) {
        const auto edge = [&](std::size_t at) { return &samples[0] + at * samples.size() / most_stretches; };
        const auto [low, high] = std::ranges::minmax_element(edge(nth), edge(nth + 1), {}, &Sample::y);
        kept.push_back(*std::min(low, high));
        kept.push_back(*std::max(low, high));
    }
    return kept;
}

std::string across(const Axis& axis, double value) { return fmt::format("{:.2f}", 100 * axis.share_of(value)); }
std::string down(const Axis& axis, double value) { return fmt::format("{:.2f}", 100 - 100 * axis.share_of(value)); }

Stroke stroke_of(const Trace& trace, std::size_t nth, const Axis& x, const Axis& y) {
    Stroke stroke{.name = trace.name,
                  .style = trace.is_alarm ? "alarm" : fmt::format("s{}", nth % most_traces),
                  .is_dense = trace.samples.size() > most_full_markers};
    stroke.shape = stroke.is_dense && !trace.is_alarm ? "dot" : stroke.style;
    for (const Sample& sample : trace.samples) {
        stroke.markers.push_back({across(x, sample.x), down(y, sample.y), sample.at, sample.value});
        if (trace.is_joined) stroke.path += fmt::format("{},{} ", stroke.markers.back().x, stroke.markers.back().y);
    }
    return stroke;
}

}  // namespace

Chart draw(Plot plot) {
    Chart chart{plot.title, plot.subtitle, plot.x_title};
    Bounds xs;
    Bounds ys;
    std::size_t placeless = 0;
    for (Trace& trace : plot.traces) {
        placeless += std::erase_if(trace.samples, [&](const Sample& sample) {
            return !has_place(plot.x_scale, sample.x) || !has_place(plot.y_scale, sample.y);
        });
        for (const Sample& sample : trace.samples) {
            xs.take_in(sample.x);
            ys.take_in(sample.y);
        }
        if (trace.samples.size() <= 2 * most_stretches) continue;
        trace.samples = extremes_of(trace.samples);
        chart.remark = fmt::format("Shows the highest and lowest of each of {} stretches. ", most_stretches);
    }
    if (placeless > 0)
        chart.remark += fmt::format("Leaves out {} with no usable figure.", amount_text(placeless, "point"));
    std::erase_if(plot.traces, [](const Trace& trace) { return trace.samples.empty(); });
    if (plot.traces.empty()) return chart;

    const double level = plot.level.value_or(NAN);
    if (has_place(plot.y_scale, level)) ys.take_in(level);
    const Axis x = axis_for(plot.x_scale, xs.least, xs.most);
    const Axis y = axis_for(plot.y_scale, ys.least, ys.most);
    for (const auto& [value, label] : x.ticks) chart.x_ticks.push_back({across(x, value), label});
    for (const auto& [value, label] : y.ticks) chart.y_ticks.push_back({down(y, value), label});
    if (has_place(plot.y_scale, level)) chart.level = {down(y, level), plot.level_name};
    for (const Trace& trace : plot.traces) chart.strokes.push_back(stroke_of(trace, chart.strokes.size(), x, y));
    chart.has_legend = plot.traces.size() > 1 || chart.level;
    return chart;
}

}  // namespace rollcall::reports
