#include "history/timelines.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "judge/host_speeds.hpp"

namespace rollcall {
namespace {

using Status = RunOfHost::Status;

/// A host that could not be reached is known only by its name in the host list, which other runs give as its node.
void merge_unreached_hosts(HostTimelines& timelines) {
    std::unordered_map<std::string, std::vector<HostTimeline*>> hosts_of_node;
    for (HostTimeline& host : timelines.hosts) {
        if (!host.node.empty()) hosts_of_node[host.node].push_back(&host);
    }
    const auto was_reached = [](const RunOfHost& run) { return run.gpus != 0 || run.status <= Status::good; };
    for (HostTimeline& unreached : timelines.hosts) {
        const auto found = hosts_of_node.find(unreached.host);
        if (found == hosts_of_node.end() || found->second.size() > 1) continue;
        if (!unreached.node.empty() || std::ranges::any_of(unreached.runs, was_reached)) continue;
        HostTimeline& host = *found->second.front();
        host.runs.insert(host.runs.end(), unreached.runs.begin(), unreached.runs.end());
        host.blames.insert(host.blames.end(), unreached.blames.begin(), unreached.blames.end());
        unreached.runs.clear();
    }
    std::erase_if(timelines.hosts, [](const HostTimeline& host) { return host.runs.empty(); });
}

/// Returns each run's new index. Runs that started in the same second stay in the order in which they were stored.
std::vector<std::uint32_t> sort_by_start(std::vector<CountedRun>& runs) {
    std::vector<std::uint32_t> order(runs.size());
    std::iota(order.begin(), order.end(), 0U);
    std::ranges::stable_sort(order, {},
                             [&](auto run) { return std::tie(runs[run].started, runs[run].is_unlinked_stage); });
    std::vector<CountedRun> sorted;
    std::vector<std::uint32_t> new_index(runs.size());
    for (const std::uint32_t old_index : order) {
        new_index[old_index] = static_cast<std::uint32_t>(sorted.size());
        sorted.push_back(std::move(runs[old_index]));
    }
    runs = std::move(sorted);
    return new_index;
}

/// For each run, the matrix that was running when it started if it is an unlinked stage, and otherwise the run itself.
std::vector<std::uint32_t> owners_of(const std::vector<CountedRun>& runs) {
    std::vector<std::uint32_t> owners(runs.size());
    std::unordered_map<std::string, std::uint32_t> latest_matrix;
    for (std::uint32_t index = 0; index < runs.size(); ++index) {
        const CountedRun& run = runs[index];
        owners[index] = index;
        if (run.matrix_name.empty()) continue;
        if (!run.is_unlinked_stage) {
            latest_matrix[run.matrix_name] = index;
        } else if (const auto matrix = latest_matrix.find(run.matrix_name); matrix != latest_matrix.end()) {
            const std::string& finished = runs[matrix->second].finished;
            if (finished.empty() || run.started <= finished) owners[index] = matrix->second;
        }
    }
    return owners;
}

/// The result that a matrix stored is final. Without one, its stages are combined.
void combine_stages(RunOfHost& kept, const RunOfHost& next, const std::vector<std::string>& texts) {
    const std::uint32_t gpus = texts[next.gpus].size() > texts[kept.gpus].size() ? next.gpus : kept.gpus;
    if (kept.is_from_stage != next.is_from_stage) {
        if (kept.is_from_stage) kept = next;
    } else {
        if (next.status > kept.status) {
            kept.status = next.status;
            kept.reason = next.reason;
        }
        kept.compute = static_cast<float>(lower_measured(kept.compute, next.compute));
        kept.network = static_cast<float>(lower_measured(kept.network, next.network));
    }
    kept.gpus = gpus;
}

void keep_one_for_each_run(HostTimeline& host, const std::vector<std::string>& texts) {
    std::ranges::stable_sort(host.runs, {}, &RunOfHost::run);
    std::size_t kept = 0;
    for (std::size_t next = 1; next < host.runs.size(); ++next) {
        if (host.runs[next].run == host.runs[kept].run) {
            combine_stages(host.runs[kept], host.runs[next], texts);
        } else {
            host.runs[++kept] = host.runs[next];
        }
    }
    host.runs.resize(kept + 1);
}

/// Passing some stages of a matrix is not passing the matrix.
void settle_passes(HostTimeline& host, const std::vector<CountedRun>& runs, std::uint32_t partly_tested) {
    for (RunOfHost& each : host.runs) {
        if (!each.is_from_stage || each.status > Status::good) continue;
        const CountedRun& run = runs[each.run];
        const bool is_partial = run.is_cut_short || (run.has_record && each.status == Status::passed_preflight);
        each.status = is_partial ? Status::untested : Status::good;
        if (is_partial) each.reason = partly_tested;
    }
}

void match_blames_to_runs(HostTimeline& host, const std::vector<std::string>& texts) {
    std::ranges::stable_sort(host.blames, {}, &Blame::run);
    std::vector<Blame> matched;
    for (const RunOfHost& each : host.runs) {
        if (each.status != Status::bad) continue;
        const auto blames = std::ranges::equal_range(host.blames, each.run, {}, &Blame::run);
        matched.insert(matched.end(), blames.begin(), blames.end());
        if (blames.empty()) matched.push_back({.run = each.run, .symptom = texts[each.reason]});
    }
    host.blames = std::move(matched);
}

}  // namespace

void put_in_order(HostTimelines& timelines) {
    merge_unreached_hosts(timelines);
    const std::vector<std::uint32_t> new_index = sort_by_start(timelines.runs);
    const std::vector<std::uint32_t> owners = owners_of(timelines.runs);
    const auto partly_tested = static_cast<std::uint32_t>(timelines.texts.size());
    timelines.texts.emplace_back("not every stage tested it");
    for (HostTimeline& host : timelines.hosts) {
        for (RunOfHost& each : host.runs) {
            const std::uint32_t own = new_index[each.run];
            each.run = owners[own];
            each.is_from_stage |= each.run != own;
        }
        for (Blame& blame : host.blames) blame.run = owners[new_index[blame.run]];
        keep_one_for_each_run(host, timelines.texts);
        settle_passes(host, timelines.runs, partly_tested);
        match_blames_to_runs(host, timelines.texts);
    }
}

}  // namespace rollcall
