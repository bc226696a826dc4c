#include <algorithm>

#include "core/condensed.hpp"
#include "core/diagnosis.hpp"
#include "core/matrix_plan.hpp"
#include "core/rank_parts.hpp"
#include "core/replay_rows.hpp"
#include "core/same_fault.hpp"
#include "history/history.hpp"
#include "history/host_summary.hpp"
#include "history/timelines.hpp"
#include "judge/faults.hpp"

namespace rollcall {
namespace {

/// The index that `key` has, or gets, in `items`.
template <class Item>
std::uint32_t index_in(std::vector<Item>& items, std::unordered_map<std::string, std::uint32_t>& index_of,
                       const std::string& key) {
    const auto [entry, is_new] = index_of.try_emplace(key, static_cast<std::uint32_t>(items.size()));
    if (is_new) items.push_back(Item{key});
    return entry->second;
}

HostTimeline& timeline_of(HostTimelines& timelines, const std::string& host) {
    return timelines.hosts[index_in(timelines.hosts, timelines.index_of_host, host)];
}

std::uint32_t text_index(HostTimelines& timelines, const std::string& text) {
    return text.empty() ? 0 : index_in(timelines.texts, timelines.index_of_text, text);
}

std::uint32_t count_stage(HostTimelines& timelines, const Run& stage, const MatrixLink& link) {
    const std::uint32_t index = index_in(timelines.runs, timelines.index_of_matrix, link.matrix_id);
    CountedRun& run = timelines.runs[index];
    if (run.has_record) return index;
    if (run.started.empty() || stage.started < run.started) run.started = stage.started;
    run.test = run.test.empty() || run.test == stage.test ? stage.test : "stages";
    return index;
}

std::int64_t count_replayed_steps(const RunRecord& record) {
    std::int64_t steps = 0;
    for (const ReplayRow& row : record.replay_rows) steps += row.is_whole_step() ? row.steps : 0;
    return steps;
}

std::uint32_t count_run(HostTimelines& timelines, const RunRecord& record) {
    const Run& run = record.run;
    if (run.test != matrix_test) {
        const std::string matrix_name = run.verdict == Verdict::incomplete ? tag_in(record.facts, "matrix") : "";
        timelines.runs.push_back({.run_id = run.run_id,
                                  .started = run.started,
                                  .test = run.test,
                                  .has_record = true,
                                  .matrix_name = matrix_name,
                                  .is_unlinked_stage = !matrix_name.empty(),
                                  .workload = replay_fact(record, replay_facts::digest) + load_of(record),
                                  .is_too_short = count_replayed_steps(record) < min_judged_steps});
        return static_cast<std::uint32_t>(timelines.runs.size() - 1);
    }
    const std::uint32_t index = index_in(timelines.runs, timelines.index_of_matrix, run.run_id);
    const std::string name = matrix_plan_in(record.facts).name;
    const bool is_gate = is_check(run) && name == "gate";
    timelines.runs[index] = {.run_id = run.run_id,
                             .started = run.started,
                             .test = is_gate         ? name
                                     : is_check(run) ? "check"
                                                     : "matrix " + name,
                             .is_check = is_check(run) && !is_gate,
                             .has_record = true,
                             .is_cut_short = run.finished.empty() || run.verdict == Verdict::incomplete,
                             .matrix_name = name,
                             .finished = run.finished};
    return index;
}

RunOfHost::Status status_in(const HostResult& result, const std::optional<MatrixLink>& link) {
    if (result.status == HostResult::bad) return RunOfHost::Status::bad;
    if (result.status != HostResult::good) return RunOfHost::Status::untested;
    const bool is_preflight = link && link->number == MatrixLink::preflight;
    return is_preflight ? RunOfHost::Status::passed_preflight : RunOfHost::Status::good;
}

float measured_ratio(double ratio) { return ratio > 0 && ratio < 1e6 ? static_cast<float>(ratio) : 0; }

Blame blame_for(const Fault& fault, std::uint32_t run) {
    Blame blame{run, fault.kind, name_faulty_part(fault), fault.diagnosis.symptom};
    blame.shows_alone = fault.diagnosis.unit == gpu_errors_unit;
    if (std::ranges::all_of(fault.parts, [](const Part& part) { return part.kind == Part::gpu_kind; })) {
        for (const Part& gpu : fault.parts) blame.gpus.push_back({serial_or_uuid(gpu), gpu.uuid});
    }
    return blame;
}

void note_identities(HostTimelines& timelines, const std::vector<Part>& parts) {
    for (const Part& part : parts) {
        if (part.kind != Part::gpu_kind || part.serial.empty() || part.uuid.empty()) continue;
        if (part.uuid.starts_with("MIG-")) timelines.partitioned.insert(part.serial);
        timeline_of(timelines, part.host).uuids_of_serial[part.serial].insert(part.uuid);
    }
}

/// Containers with different host names can each hold an instance of the same GPU.
void note_mig_instances(HostTimelines& timelines, const RunRecord& record) {
    const auto is_instance = [](const Rank& rank) { return rank.uuid.starts_with("MIG-"); };
    if (std::ranges::none_of(record.ranks, is_instance)) return;
    const RankParts parts(record.ranks, record.parts);
    for (const Rank& rank : record.ranks) {
        const Part* const gpu = is_instance(rank) ? parts.gpu_of(rank) : nullptr;
        if (gpu != nullptr) timelines.partitioned.insert(serial_or_uuid(*gpu));
    }
}

}  // namespace

HistoryBuilder::HistoryBuilder(std::string traced_host)
    : traced_host_(std::move(traced_host)), timelines_(std::make_unique<HostTimelines>()) {}

HistoryBuilder::~HistoryBuilder() = default;

void HistoryBuilder::add(const RunRecord& record) {
    HostTimelines& timelines = *timelines_;
    const std::optional<MatrixLink> link = matrix_link_in(record.facts);
    const std::uint32_t run = link ? count_stage(timelines, record.run, *link) : count_run(timelines, record);
    const std::vector<HostResult> results = is_condensed(record) ? std::vector<HostResult>{} : host_results_of(record);
    for (const HostResult& result : results) {
        if (result.host.empty()) continue;
        HostTimeline& host = timeline_of(timelines, result.host);
        if (result.node_name() != result.host && record.run.started >= host.node_seen) {
            host.node = result.node;
            host.node_seen = record.run.started;
        }
        host.runs.push_back({.run = run,
                             .gpus = text_index(timelines, result.gpus),
                             .reason = text_index(timelines, result.reason),
                             .compute = measured_ratio(result.compute),
                             .network = measured_ratio(result.network),
                             .status = status_in(result, link),
                             .is_from_stage = link.has_value()});
    }
    for (const Fault& fault : faults_of(record)) {
        HostTimeline& host = timeline_of(timelines, fault.host);
        host.blames.push_back(blame_for(fault, run));
        // A condensed stage gives no results of hosts, and the record of its check may be missing.
        if (results.empty()) host.runs.push_back({.run = run, .status = RunOfHost::Status::bad, .is_from_stage = true});
        note_identities(timelines, fault.parts);
    }
    note_identities(timelines, record.parts);
    note_mig_instances(timelines, record);
}

History HistoryBuilder::finish() {
    put_in_order(*timelines_);
    return history_of(*timelines_, traced_host_);
}

}  // namespace rollcall
