#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "core/matrix_plan.hpp"
#include "history/history.hpp"

// Made-up runs, one a night in January.

namespace rollcall::nights {

/// A host with one GPU for each serial.
struct Host {
    std::string name;
    std::vector<std::string> serials;
};

inline RunRecord run_on(int day, const std::vector<Host>& hosts, const std::string& test = "burn") {
    RunRecord record{.run = {.run_id = fmt::format("{}-{}-{}", test, day, hosts.empty() ? "" : hosts.front().name),
                             .test = test,
                             .hosts = static_cast<int>(hosts.size()),
                             .started = fmt::format("2026-01-{:02}T02:00:00Z", day),
                             .finished = fmt::format("2026-01-{:02}T02:05:00Z", day),
                             .verdict = Verdict::pass,
                             .calls = {1, 1}}};
    for (const Host& host : hosts) {
        record.ranks.push_back({.rank = record.run.ranks++, .host = host.name});
        for (std::size_t gpu = 0; gpu < host.serials.size(); ++gpu) {
            record.parts.push_back({.kind = Part::gpu_kind,
                                    .host = host.name,
                                    .name = fmt::format("GPU {}", gpu),
                                    .serial = host.serials[gpu]});
        }
    }
    return record;
}

/// Blames the host's first GPU, or the host if it has none.
inline RunRecord blaming(RunRecord record, const std::string& host, const std::string& symptom = "20% slower") {
    Finding finding{.kind = Verdict::slow, .host = host, .text = symptom};
    finding.diagnosis = {.cause = Diagnosis::faulty_part, .symptom = symptom};
    const auto gpu = std::ranges::find(record.parts, host, &Part::host);
    if (gpu != record.parts.end()) finding.parts.push_back(*gpu);
    record.findings.push_back(finding);
    record.run.verdict = Verdict::slow;
    return record;
}

inline RunRecord killed(RunRecord record) {
    record.run.finished.clear();
    record.run.verdict = std::max(record.run.verdict, Verdict::incomplete);
    return record;
}

inline RunRecord check_with(int day, std::vector<HostResult> results) {
    RunRecord record = run_on(day, {}, std::string(matrix_test));
    record.run.program = check_program;
    record.host_results = std::move(results);
    return record;
}

inline RunRecord stage_of(const RunRecord& matrix, std::size_t number, RunRecord stage) {
    stage.facts = matrix_link_facts({matrix.run.run_id, number});
    return stage;
}

inline History history_over(const std::vector<RunRecord>& records, const std::string& traced_host = "") {
    HistoryBuilder builder(traced_host);
    for (const RunRecord& record : records) builder.add(record);
    return builder.finish();
}

inline HostHistory host_in(const History& history, const std::string& name) {
    const auto host = std::ranges::find(history.hosts, name, &HostHistory::host);
    return host == history.hosts.end() ? HostHistory{.runs = -1} : *host;
}

inline std::vector<std::string> names_in(const History& history) {
    std::vector<std::string> names;
    names.reserve(history.hosts.size());
    for (const HostHistory& host : history.hosts) names.push_back(host.host);
    return names;
}

}  // namespace rollcall::nights
