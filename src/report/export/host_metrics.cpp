#include "report/export/host_metrics.hpp"

#include <fmt/format.h>

#include <map>

#include "report/model/escape.hpp"
#include "report/model/wording.hpp"

namespace rollcall::reports {
namespace {

/// One host's values of one metric, by the labels that follow `host`.
using HostSeries = std::map<std::string, double>;

HostSeries only_value(std::int64_t value) { return {{"", static_cast<double>(value)}}; }

HostSeries time_if_known(const std::optional<std::string>& started) {
    const auto time = unix_time_of(started.value_or(""));
    return time ? only_value(*time) : HostSeries{};
}

HostSeries by_figure(const HostHistory& host, double (*value_of)(const PeerTrend&)) {
    HostSeries series;
    if (host.compute) series[R"(,figure="compute")"] = value_of(*host.compute);
    if (host.network) series[R"(,figure="network")"] = value_of(*host.network);
    return series;
}

HostSeries by_reason(const HostHistory& host) {
    HostSeries series;
    for (const BlameReason& reason : host.blamed_for) {
        series[fmt::format(R"(,part="{}",serial="{}",verdict="{}",symptom="{}")", label_text(reason.part),
                           label_text(reason.serial), reason.kind ? rollcall::name_of(*reason.kind) : "",
                           label_text(reason.symptom))] += static_cast<double>(reason.runs);
    }
    return series;
}

HostSeries by_arrived_gpu(const HostHistory& host) {
    HostSeries series;
    for (const MovedGpu& gpu : host.gpus_arrived) {
        series[fmt::format(R"(,serial="{}",from_host="{}")", label_text(gpu.serial), label_text(gpu.from))] =
            static_cast<double>(gpu.blamed);
    }
    return series;
}

struct HostMetric {
    const char* name;
    const char* help;
    HostSeries (*series_of)(const HostHistory&);
};

constexpr HostMetric host_metrics[] = {
    {"rollcall_host_runs", "The host's runs. A check or a matrix counts once.",
     [](const HostHistory& host) { return only_value(host.runs); }},
    {"rollcall_host_blamed_runs", "The runs that blamed the host.",
     [](const HostHistory& host) { return only_value(host.blamed); }},
    {"rollcall_host_untested_runs", "The runs that neither blamed nor cleared the host.",
     [](const HostHistory& host) { return only_value(host.untested); }},
    {"rollcall_host_blamed_runs_in_a_row", "The runs that blamed the host, and that no later pass has cleared.",
     [](const HostHistory& host) { return only_value(host.blamed_in_a_row); }},
    {"rollcall_host_last_passed_time_seconds", "When the latest run that the host passed started.",
     [](const HostHistory& host) { return time_if_known(host.last_passed); }},
    {"rollcall_host_last_blamed_time_seconds", "When the latest run that blamed the host started.",
     [](const HostHistory& host) { return time_if_known(host.last_blamed); }},
    {"rollcall_host_fault_runs", "The runs that blamed the host for this fault.", by_reason},
    {"rollcall_host_moved_gpu_blamed_runs", "The runs that blamed a GPU of this host while it was in another host.",
     by_arrived_gpu},
    {"rollcall_host_peer_ratio", "The host's latest rate over the median of its peers.",
     [](const HostHistory& host) { return by_figure(host, [](const PeerTrend& trend) { return trend.latest; }); }},
    {"rollcall_host_falling", "1 if the host's rate has fallen against its peers by more than noise, and otherwise 0.",
     [](const HostHistory& host) {
         return by_figure(host, [](const PeerTrend& trend) { return is_falling(trend) ? 1.0 : 0.0; });
     }}};

}  // namespace

std::string format_host_metrics(const History& history) {
    std::string text;
    for (const HostMetric& metric : host_metrics) {
        // Two names that differ only in bytes that are escaped must not give the same series twice.
        std::map<std::string, double> series;
        for (const HostHistory& host : history.hosts) {
            for (const auto& [labels, value] : metric.series_of(host))
                series.emplace(fmt::format(R"(host="{}"{})", label_text(host.host), labels), value);
        }
        text += fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", metric.name, metric.help);
        for (const auto& [labels, value] : series)
            text += fmt::format("{}{{{}}} {:.15g}\n", metric.name, labels, value);
    }
    return text;
}

}  // namespace rollcall::reports
