#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <set>

#include "core/condensed.hpp"
#include "core/matrix_plan.hpp"
#include "report/export/export.hpp"
#include "report/export/host_metrics.hpp"
#include "report/model/escape.hpp"
#include "report/model/run_detail.hpp"
#include "report/model/wording.hpp"

namespace rollcall::reports {
namespace {

struct Metric {
    const char* name;
    const char* help;
};

constexpr Metric runs_metric{"rollcall_runs", "How many of the exported runs have this verdict."};
constexpr Metric info_metric{"rollcall_run_info", "The id and verdict of the host's latest run."};
constexpr Metric passed_metric{"rollcall_run_passed", "1 if the host's latest run passed, 0 if it failed."};
constexpr Metric started_metric{"rollcall_run_start_time_seconds", "When the host's latest run started."};
constexpr Metric busbw_metric{"rollcall_busbw_bytes_per_second", "Bus bandwidth in the latest run."};
constexpr Metric algbw_metric{"rollcall_algbw_bytes_per_second", "Algorithm bandwidth in the latest run."};
constexpr Metric time_metric{"rollcall_time_seconds", "The time of one call in the latest run."};
constexpr Metric wrong_metric{"rollcall_wrong_elements", "The most wrong elements in any host's latest run."};
constexpr Metric step_metric{"rollcall_replay_step_seconds", "The median time of a workload's step in the latest run."};

constexpr Metric flops_metric{"rollcall_burn_flops",
                              "Operations a second of a GPU's matrix products, in its slowest period."};
constexpr Metric bandwidth_metric{"rollcall_burn_bytes_per_second",
                                  "The bandwidth of a GPU's memory, copies or collectives, in its slowest period."};
constexpr Metric slowdown_metric{"rollcall_burn_slowdown_ratio",
                                 "The share of its rate that the work lost in the overlap phase."};
constexpr Metric burn_wrong_metric{"rollcall_burn_wrong_operations",
                                   "Products, passes, copies or calls that gave wrong data."};
constexpr Metric blamed_metric{"rollcall_burn_blamed",
                               "1 if a finding of the host's latest run blames the GPU, and otherwise 0."};
constexpr Metric temperature_metric{"rollcall_burn_peak_temperature_celsius",
                                    "A GPU's highest temperature under load."};
constexpr Metric power_metric{"rollcall_burn_power_watts", "A GPU's median power in the compute phase."};
constexpr Metric clock_metric{"rollcall_burn_clock_hertz", "A GPU's median clock in the compute phase."};

std::string labels_of(const Shape& shape, const RunRecord& record) {
    std::map<std::string, std::string> tags;
    for (auto [key, value] : tags_of(record)) {
        std::ranges::replace_if(
            key, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
        // jobs/nightly.sbatch sets it to the job's id, which would make new series every night.
        if (key == "nightly") value = "true";
        tags[key] += (tags[key].empty() ? "" : ",") + value;
    }
    std::string labels = fmt::format(R"(test="{}",backend="{}",ranks="{}",hosts="{}",model="{}",split="{}")",
                                     label_text(shape.test), label_text(shape.backend), shape.ranks, shape.hosts,
                                     label_text(shape.model), label_text(shape.split));
    if (!shape.workload.empty()) labels += fmt::format(R"(,workload="{}")", label_text(shape.workload));
    for (const auto& [key, value] : tags) {
        // To Prometheus an empty label is no label, so it would make a second series of the same name.
        if (!value.empty()) labels += fmt::format(R"(,tag_{}="{}")", key, label_text(value));
    }
    return labels;
}

/// Never empty: for a run that names no host, the set contains "".
std::set<std::string> host_names_in(const RunRecord& record) {
    // A check's result for each host is in the metrics of the history.
    if (is_check(record.run)) return {""};
    std::set<std::string> hosts;
    for (const Rank& rank : record.ranks) hosts.insert(rank.host);
    if (record.ranks.empty()) {
        for (const Fact& fact : record.facts) hosts.insert(fact.host);
        hosts.erase("");
    }
    // Findings are the last resort, since they may spell a host as the user typed it.
    if (hosts.empty()) {
        for (const Finding& finding : record.findings) hosts.insert(finding.host);
    }
    hosts.erase("");
    if (hosts.empty()) hosts.insert("");
    return hosts;
}

/// A GPU's rates make about 45 series, which would be 100 MB for a check of 1,024 hosts.
std::optional<BurnDetail> exported_burn_detail(const RunRecord& record) {
    constexpr int max_ranks_with_all_rates = 512;
    std::optional<BurnDetail> burn = burn_detail_of(record);
    if (!burn || record.run.ranks <= max_ranks_with_all_rates || tag_in(record.facts, "matrix") != "check") return burn;
    for (BurnGpu& gpu : burn->gpus) {
        if (!gpu.finding && gpu.wrong <= 0) gpu.rates.clear();
    }
    return burn;
}

std::string with_host(const std::string& labels, const std::string& host) {
    return host.empty() ? labels : fmt::format(R"({},host="{}")", labels, label_text(host));
}

/// The series of a metric must be adjacent and unique, so nothing is written until the end.
class PrometheusExporter final : public Exporter {
public:
    explicit PrometheusExporter(TextSink write) : write_(std::move(write)) {}

    void add(const RunRecord& record) override {
        hosts_.add(record);
        // It lists only the hosts that a finding names, so no later run would clear their series.
        if (is_condensed(record)) return;
        const Run& run = record.run;
        const auto outcome =
            std::make_shared<const Outcome>(Outcome{run,
                                                    {run.started, ++added_},
                                                    labels_of({.test = run.test, .hosts = run.hosts}, record),
                                                    curves_of(record.rows),
                                                    exported_burn_detail(record),
                                                    replay_summary_of(record)});
        const std::string any_size = labels_of({.test = run.test}, record);
        History& history = histories_[labels_of(shape_of(record), record)];
        ++history.verdict_counts[run.verdict];
        keep_later(history.all, outcome);
        for (const std::string& host : host_names_in(record)) {
            keep_later(history.of_host[host], outcome);
            if (run.verdict == Verdict::skipped) continue;
            for (const std::string& startup_labels : {outcome->startup_labels, any_size}) {
                for (const std::string& name : {host, std::string()}) {
                    RunOrder& latest = latest_by_startup_labels_[startup_labels][name];
                    latest = std::max(latest, outcome->order);
                }
            }
        }
    }

    void finish() override {
        for (const auto& [labels, history] : histories_) put_history(labels, history);
        for (const Metric* metric :
             {&runs_metric, &info_metric, &passed_metric, &started_metric, &busbw_metric, &algbw_metric, &time_metric,
              &wrong_metric, &step_metric, &flops_metric, &bandwidth_metric, &slowdown_metric, &burn_wrong_metric,
              &blamed_metric, &temperature_metric, &power_metric, &clock_metric}) {
            std::string text = fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", metric->name, metric->help);
            for (const auto& [labels, value] : series_[metric]) {
                text += fmt::format("{}{{{}}} {:.15g}\n", metric->name, labels, value);
            }
            write_(text);
        }
        write_(format_host_metrics(hosts_.finish()));
    }

private:
    /// Orders runs by their start time, and then by the order in which they were stored.
    using RunOrder = std::pair<std::string, std::size_t>;

    struct Outcome {
        Run run;
        RunOrder order;
        std::string startup_labels;  ///< the labels that are known even for a run that failed at start-up
        std::vector<Curve> curves;
        std::optional<BurnDetail> burn;
        std::optional<ReplaySummary> replay;
    };

    struct Latest {
        std::shared_ptr<const Outcome> any;
        std::shared_ptr<const Outcome> tested;  ///< null if all were skipped

        /// A skipped run does not clear an earlier failure.
        const Outcome& shown() const { return tested && tested->run.verdict != Verdict::pass ? *tested : *any; }
    };

    struct History {
        std::map<Verdict, int> verdict_counts;
        Latest all;
        std::map<std::string, Latest> of_host;
    };

    static void keep_later(Latest& latest, const std::shared_ptr<const Outcome>& outcome) {
        if (!latest.any || latest.any->order < outcome->order) latest.any = outcome;
        if (outcome->run.verdict == Verdict::skipped) return;
        if (!latest.tested || latest.tested->order < outcome->order) latest.tested = outcome;
    }

    static std::string with_verdict(const std::string& labels, Verdict verdict) {
        return fmt::format(R"({},verdict="{}")", labels, rollcall::name_of(verdict));
    }

    static void for_each_point(const std::string& of_run, const Outcome& outcome, const auto& visit) {
        for (const Curve& curve : outcome.curves) {
            for (const CurvePoint& point : curve.points) {
                if (point.bytes == 0) continue;
                visit(
                    fmt::format(R"({},dtype="{}",op="{}",root="{}",in_place="{}",bytes="{}")", of_run,
                                label_text(curve.dtype), label_text(curve.op), curve.root, curve.in_place, point.bytes),
                    point);
            }
        }
    }

    void put(const Metric& metric, const std::string& labels, double value) {
        if (std::isfinite(value)) series_[&metric][labels] = value;
    }

    void put_history(const std::string& labels, const History& history) {
        for (const auto& [verdict, count] : history.verdict_counts)
            put(runs_metric, with_verdict(labels, verdict), count);
        for_each_point(labels, history.all.shown(), [&](const std::string& of_point, const CurvePoint& point) {
            put(busbw_metric, of_point, point.busbw * 1e9);
            put(algbw_metric, of_point, point.algbw * 1e9);
            put(time_metric, of_point, point.time_us / 1e6);
        });
        if (const auto& replay = history.all.shown().replay; replay && replay->step.steps > 0)
            put(step_metric, fmt::format(R"({},load="{}")", labels, label_text(replay->load)),
                replay->step.time_us / 1e6);
        std::set<const Outcome*> shown;
        for (const auto& [host, latest] : history.of_host) {
            const Outcome& outcome = latest.shown();
            // A run that failed before it had ranks has labels that no passing run has, so its alert would never clear.
            if (outcome.run.ranks == 0 && outcome.curves.empty() &&
                outcome.order < latest_by_startup_labels_[outcome.startup_labels][host])
                continue;
            put_run(with_host(labels, host), outcome.run);
            if (shown.insert(&outcome).second) put_wrong_elements(labels, outcome);
        }
        for (const Outcome* outcome : shown) {
            if (!outcome->burn) continue;
            for (const BurnGpu& gpu : outcome->burn->gpus) {
                const auto latest = history.of_host.find(gpu.host);
                if (latest != history.of_host.end() && &latest->second.shown() == outcome)
                    put_gpu(with_host(labels, gpu.host), *outcome->burn, gpu);
            }
        }
    }

    /// Ranks that share a GPU, or a host's memory, share its series, and `combine` makes one value of theirs.
    void merge(const Metric& metric, const std::string& labels, double value, double (*combine)(double, double)) {
        if (!std::isfinite(value)) return;
        const auto [entry, is_new] = series_[&metric].try_emplace(labels, value);
        if (!is_new) entry->second = combine(entry->second, value);
    }

    void put_gpu(std::string labels, const BurnDetail& burn, const BurnGpu& gpu) {
        const auto least = [](double one, double other) { return std::min(one, other); };
        const auto most = [](double one, double other) { return std::max(one, other); };
        const auto sum = [](double one, double other) { return one + other; };
        const auto known = [](std::optional<std::int64_t> reading) {
            return reading ? static_cast<double>(*reading) : NAN;
        };
        if (!gpu.number.empty()) labels += fmt::format(R"(,gpu="{}")", label_text(gpu.number));
        if (!gpu.uuid.empty()) labels += fmt::format(R"(,uuid="{}")", label_text(gpu.uuid));
        merge(blamed_metric, labels, gpu.finding ? 1 : 0, most);
        merge(temperature_metric, labels, known(gpu.peak_temperature_c), most);
        merge(power_metric, labels, known(gpu.power_w), most);
        merge(clock_metric, labels, known(gpu.clock_mhz) * 1e6, least);
        for (const BurnRate& rate : gpu.rates) {
            const BurnWork& work = burn.works[rate.work];
            const std::string of_work =
                fmt::format(R"({},phase="{}",work="{}")", labels, label_text(work.phase), label_text(work.work));
            if (work.unit == BurnRow::tflops) merge(flops_metric, of_work, rate.rate * 1e12, least);
            if (work.unit == BurnRow::gbs) merge(bandwidth_metric, of_work, rate.rate * 1e9, least);
            merge(slowdown_metric, of_work, rate.slowdown_percent.value_or(NAN) / 100, most);
            merge(burn_wrong_metric, of_work, static_cast<double>(rate.wrong), sum);
        }
    }

    void put_run(const std::string& labels, const Run& run) {
        put(info_metric, fmt::format(R"({},run_id="{}")", with_verdict(labels, run.verdict), label_text(run.run_id)),
            1);
        if (run.verdict != Verdict::skipped) put(passed_metric, labels, run.verdict == Verdict::pass ? 1 : 0);
        if (const auto started = unix_time_of(run.started)) put(started_metric, labels, static_cast<double>(*started));
    }

    void put_wrong_elements(const std::string& labels, const Outcome& outcome) {
        for_each_point(labels, outcome, [&](const std::string& of_point, const CurvePoint& point) {
            if (point.wrong < 0) return;
            double& most = series_[&wrong_metric][of_point];
            most = std::max(most, static_cast<double>(point.wrong));
        });
    }

    TextSink write_;
    HistoryBuilder hosts_;
    std::map<std::string, History> histories_;
    /// The latest run that was not skipped, for each host. The host "" stands for any host.
    std::map<std::string, std::map<std::string, RunOrder>> latest_by_startup_labels_;
    std::size_t added_ = 0;
    std::map<const Metric*, std::map<std::string, double>> series_;
};

}  // namespace

std::unique_ptr<Exporter> prometheus_exporter(TextSink write) {
    return std::make_unique<PrometheusExporter>(std::move(write));
}

}  // namespace rollcall::reports
