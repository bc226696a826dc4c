#include "report/terminal/json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>
#include <sstream>

#include "core/blamed_parts.hpp"
#include "core/statistics.hpp"
#include "report/terminal/nccl_tests_layout.hpp"

namespace rollcall {
namespace {

using Json = nlohmann::ordered_json;

constexpr int layout_version = 3;

/// nccl-tests writes booleans as strings.
const char* bool_text(bool value) { return value ? "true" : "false"; }

/// 22809 for 2.28.9, and 0 where NCCL was not used.
int nccl_version_code(const RunRecord& record) {
    const auto fact = std::ranges::find(record.facts, "nccl_version", &Fact::key);
    std::istringstream parts(fact == record.facts.end() || record.run.backend == "mpi" ? "" : fact->value);
    int code = 0;
    for (int part = 0; parts >> part; parts.ignore()) code = 100 * code + part;
    return code;
}

Json config_of(const RunRecord& record) {
    const Run& run = record.run;
    const Method& method = run.method;
    Json devices = Json::array();
    for (const Rank& rank : record.ranks) {
        devices.push_back({{"rank", rank.rank},
                           {"group", rank.group},
                           {"pid", rank.pid},
                           {"hostname", rank.host},
                           {"device", rank.device},
                           {"device_hex", short_pci(rank)},
                           {"device_info", rank.model}});
    }
    return {{"nthreads", method.threads},
            {"ngpus", gpus_per_thread(run)},
            {"minimum_bytes", run.min_bytes},
            {"maximum_bytes", run.max_bytes},
            {run.step_factor != 0 ? "step_factor" : "step_bytes", run.step_factor + run.step_bytes},
            {"warmup_iters", run.warmups},
            {"iterations", run.iterations},
            {"aggregated_iterations", method.aggregated},
            {"validation", run.checks},
            {"graph", method.graph_launches},
            {"blocking_collectives", bool_text(method.blocking != 0)},
            {"per_iter_timing", bool_text(method.per_iteration)},
            {"per_iter_skip", method.skipped_iterations},
            {"parallel_init", bool_text(method.parallel_init)},
            {"devices", devices}};
}

Json figures_of(const Row& row, const Method& method) {
    const auto& [algo, proto, channels] = row.choice;
    return {{method.shows_cpu_time ? "cpu_time" : "time", method.shows_cpu_time ? row.cpu_time_us : row.time_us},
            {"alg_bw", row.algbw},
            {"bus_bw", row.busbw},
            {"nwrong", row.wrong == Row::unchecked ? Json() : Json(static_cast<double>(row.wrong))},
            {"algo", algo.empty() ? Json() : Json(algo)},
            {"proto", proto.empty() ? Json() : Json(proto)},
            {"channels", channels > 0 ? Json(channels) : Json()}};
}

Json iterations_of(const Row& row, const RunRecord& record) {
    const int skipped = record.run.method.skipped_iterations;
    const std::vector<double> times = slowest_by_iteration(row);
    const Statistics statistics = statistics_of(times, skipped);
    Json json{{"skipped_iterations", skipped},
              {"min_us", statistics.min},
              {"max_us", statistics.max},
              {"avg_us", statistics.mean},
              {"p50_us", statistics.p50},
              {"p95_us", statistics.p95},
              {"p99_us", statistics.p99},
              {"stdev_us", statistics.deviation},
              {"cv_pct", statistics.variation_percent()},
              {"times_us", times}};
    const auto& ranks = record.ranks;
    for (std::size_t first = 0, end = 0; record.run.processes > 1 && first < ranks.size(); first = end) {
        while (end < ranks.size() && ranks[end].process == ranks[first].process) ++end;
        json["per_process_max_times_us"].push_back(slowest_by_iteration(row, first, end - first));
    }
    return json;
}

Json result_of(std::span<const Row> line, const RunRecord& record) {
    Json json{{"size", line[0].bytes},
              {"count", line[0].count},
              {"type", line[0].dtype},
              {"redop", line[0].op},
              {"root", fmt::format("{:6}", line[0].root)}};
    for (const bool in_place : {false, true}) {
        const std::string key = in_place ? "in_place" : "out_of_place";
        const Row* const row = placement_in(line, in_place);
        json[key] = row != nullptr ? figures_of(*row, record.run.method) : Json();
        if (row != nullptr && row->iterations() > 0) json[key + "_per_iter"] = iterations_of(*row, record);
    }
    json["actual_iterations"] = record.run.iterations;
    json["experiment_name"] = "";
    return json;
}

Json errors_of(const RunRecord& record) {
    Json errors = Json::array();
    for (const Finding& finding : record.findings) errors.push_back(finding.text);
    if (record.run.finished.empty()) errors.push_back("the run has not finished.");
    if (errors.empty()) errors.push_back("");
    return errors;
}

Json blamed_parts_of(const RunRecord& record) {
    Json parts = Json::array();
    std::set<std::string> listed;
    for (const Finding& finding : record.findings) {
        for (const Part& part : finding.parts) {
            if (!listed.insert(name_part(part)).second) continue;
            Json& object = parts.emplace_back();
            Part::fields(part, [&](const char* name, const std::string& value) { object[name] = value; });
        }
    }
    return parts;
}

}  // namespace

std::string format_json(const RunRecord& record, const JsonContext& context) {
    const Run& run = record.run;
    Json variables = Json::array();
    for (const auto& [name, value] : shareable_variables(context.environment))
        variables.push_back(fmt::format("{}={}", name, value));
    Json results = Json::array();
    for (const auto line : lines_of(record.rows)) results.push_back(result_of(line, record));
    const std::optional<bool> speed = speed_is_okay(record);

    Json json{{"version", layout_version},
              {"start_time", local_time(context.started_unix_s)},
              {"args", context.argv},
              {"env", variables},
              {"nccl_version", nccl_version_code(record)},
              {"config", config_of(record)},
              {"results", results},
              {"out_of_bounds", {{"count", total_wrong(record.rows)}, {"okay", bool_text(data_is_okay(run))}}},
              {"average_bus_bandwidth",
               {{"bandwidth", average_busbw(record.rows)}, {"okay", speed ? bool_text(*speed) : "unchecked"}}},
              {"calls", run.calls.made},
              {"verified_calls", run.calls.verified},
              {"errors", errors_of(record)}};
    if (Json parts = blamed_parts_of(record); !parts.empty()) json["blamed_parts"] = std::move(parts);
    if (!run.finished.empty()) json["end_time"] = local_time(std::time(nullptr));
    return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace rollcall
