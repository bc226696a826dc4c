#include "compare/timed_run.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include "compare/noise.hpp"
#include "core/algorithm_names.hpp"
#include "core/matrix_plan.hpp"
#include "core/programs.hpp"
#include "core/quantile.hpp"
#include "core/replay_rows.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

/// Older drivers leave the maker out.
std::string without_maker(const std::string& model) {
    constexpr std::string_view maker = "NVIDIA ";
    return model.substr(model.starts_with(maker) ? maker.size() : 0);
}

std::string model_of(const std::vector<Rank>& ranks) {
    std::set<std::string> models;
    for (const Rank& rank : ranks) {
        if (!rank.model.empty()) models.insert(without_maker(rank.model));
    }
    return list_of({models.begin(), models.end()}, models.size());
}

/// Calls `visit` with the key, the row and the time of each case that has a usable time.
void for_each_timed_case(const std::vector<Row>& rows, const auto& visit) {
    for (const Row& row : rows) {
        const auto add = [&](const GroupRow& part) {
            if (part.bytes == 0 || !std::isfinite(part.time_us) || part.time_us <= 0) return;
            visit(CaseKey{{}, false, row.dtype, row.op, part.root, part.group, part.bytes, row.in_place, row.staged},
                  row, part.time_us);
        };
        // The job's time would hide one slow group among many.
        for (const GroupRow& group : row.groups) add(group);
        if (row.groups.empty()) add({.group = -1, .bytes = row.bytes, .root = row.root, .time_us = row.time_us});
    }
}

std::map<CaseKey, AlgorithmChoice> choices_by_case(const std::vector<Row>& rows) {
    std::map<CaseKey, AlgorithmChoice> choices;
    for_each_timed_case(rows, [&](const CaseKey& which, const Row& row, double /*time_us*/) {
        if (!row.choice.is_known()) return;
        AlgorithmChoice& choice = choices.try_emplace(which, row.choice).first->second;
        choice = common_choice(choice, row.choice);
    });
    std::erase_if(choices, [](const auto& each) { return !each.second.is_known(); });
    return choices;
}

std::map<CaseKey, double> times_of(const std::vector<Row>& rows) {
    std::map<CaseKey, std::vector<double>> cycles;
    for_each_timed_case(
        rows, [&](const CaseKey& which, const Row& /*row*/, double time_us) { cycles[which].push_back(time_us); });
    std::map<CaseKey, double> times_us;
    for (const auto& [which, times] : cycles) times_us.emplace(which, lower_median(times));
    return times_us;
}

/// Work that depends on the GPU alone counts with its slowest period, since a GPU may slow down only once it is hot.
std::map<CaseKey, double> burn_times_of(const RunRecord& record) {
    const bool is_mixed =
        std::ranges::any_of(record.ranks, [&](const Rank& rank) { return rank.model != record.ranks.front().model; });
    std::map<int, std::string> model_of_rank;
    for (const Rank& rank : record.ranks) model_of_rank[rank.rank] = is_mixed ? without_maker(rank.model) : "";

    std::map<CaseKey, std::map<int, std::vector<double>>> periods;
    for (const BurnRow& row : record.burn_rows) {
        if (!has_rate(row)) continue;
        const WorkKind kind = work_kind_of(row);
        // The patterns cover the free memory, which differs a little from run to run.
        const CaseKey which{.work_kind = kind,
                            .dtype = row.work,
                            .bytes = row.is_product() || kind == WorkKind::patterns ? 0 : row.bytes,
                            .shape = row.shape,
                            .model = model_of_rank[row.rank]};
        periods[which][row.rank].push_back(invert_rate(row.rate));
    }
    std::map<CaseKey, double> times_us;
    for (const auto& [which, by_rank] : periods) {
        std::vector<double> of_ranks;
        for (const auto& [rank, times] : by_rank)
            of_ranks.push_back(depends_on_gpu_alone(*which.work_kind) ? std::ranges::max(times) : lower_median(times));
        times_us.emplace(which, lower_median(of_ranks));
        // The median would hide one slow GPU among many.
        if (of_ranks.size() == 1 || !depends_on_gpu_alone(*which.work_kind) || record.run.backend == "mpi") continue;
        CaseKey slowest = which;
        slowest.of_slowest_gpu = true;
        times_us.emplace(std::move(slowest), std::ranges::max(of_ranks));
    }
    return times_us;
}

/// The step has no type, so it comes before the kinds of call.
std::map<CaseKey, double> replay_times_of(const RunRecord& record) {
    // A call may take less time than the clocks can show, and its case must not go missing.
    constexpr double shortest_us = 0.01;
    std::vector<ReplayRow> of_all_groups;
    std::ranges::copy_if(record.replay_rows, std::back_inserter(of_all_groups),
                         [](const ReplayRow& row) { return row.members.empty(); });
    std::map<CaseKey, double> times_us;
    for (const ReplayRow& row : join_periods(of_all_groups)) {
        if (row.steps <= 0 || row.call.empty()) continue;
        times_us[{.dtype = row.is_whole_step() ? "" : row.dtype,
                  .op = row.op,
                  .bytes = row.bytes,
                  .call = row.call,
                  .group_name = row.group}] = std::max(row.time_us, shortest_us);
    }
    return times_us;
}

std::map<CaseKey, double> times_of(const RunRecord& record) {
    // The preflight makes a few calls only to verify data, so its times are mostly noise.
    if (record.run.test == preflight_diagnostic.name) return {};
    if (record.run.test == replay_test) return replay_times_of(record);
    return record.burn_rows.empty() ? times_of(record.rows) : burn_times_of(record);
}

Arrangement arrangement_of(const RunRecord& record) {
    const auto tag = [&](const std::string& name) { return tag_in(record.facts, name); };
    const std::string hosts = count_of(record.run.hosts, "host");
    if (tag("matrix").empty()) return {hosts};
    std::string layout;
    std::string test;
    std::istringstream(tag("case")) >> layout >> test;
    return {hosts, "layout " + layout, "test " + test, tag("variant").empty() ? "" : "variant " + tag("variant")};
}

}  // namespace

TimedRun timed_run_of(const RunRecord& record) {
    const Run& run = record.run;
    const auto worst = std::ranges::max_element(record.findings, {}, &Finding::kind);
    const auto accepted = std::ranges::find(record.facts, baseline_accepted_key, &Fact::key);
    return {.id = run.run_id,
            .verdict = run.verdict,
            .failure = worst == record.findings.end() ? "" : worst->text,
            .setup = {run.test, run.backend, run.ranks, model_of(record.ranks), run.split, "",
                      replay_fact(record, replay_facts::digest), load_of(record),
                      to_number<int>(replay_fact(record, replay_parts_key)).value_or(1)},
            .times_us = times_of(record),
            .choices = choices_by_case(record.rows),
            .conditions = conditions_of(record),
            .arrangement = arrangement_of(record),
            .started = run.started,
            .is_undecided = run.verdict == Verdict::incomplete && record.findings.size() == 1 &&
                            std::ranges::count(record.facts, baseline_runs_needed_key, &Fact::key) > 0,
            .accepted_from = accepted == record.facts.end() ? "" : accepted->value};
}

bool may_match(const Setup& one, const Setup& other) {
    return one.test == other.test && one.backend == other.backend && one.ranks == other.ranks &&
           one.split == other.split && one.workload == other.workload && one.load == other.load &&
           one.parts == other.parts && (one.model == other.model || one.model.empty() || other.model.empty());
}

}  // namespace rollcall
