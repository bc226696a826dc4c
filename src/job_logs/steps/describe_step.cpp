#include "job_logs/steps/describe_step.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "job_logs/steps/fold_repeats.hpp"

namespace rollcall::job_logs::steps {
namespace {

using workload::Route;
using workload::Selection;
using workload::WorkloadCall;

/// In the order of CallName.
constexpr const char* workload_call_names[] = {"allreduce", "allgather", "reducescatter", "broadcast",
                                               "reduce",    "alltoall",  "gather",        "scatter",
                                               "sendrecv",  "send",      "send"};

Selection selection_of(const std::vector<int>& groups, const GroupFamily& family, const JobLayout& layout) {
    if (groups.size() == family.groups.size()) return {};
    std::vector<int> ranks;
    for (const int group : groups) ranks.insert(ranks.end(), family.groups[group].begin(), family.groups[group].end());
    std::ranges::sort(ranks);
    Selection only;
    std::size_t selected = 1;
    for (const JobDimension& dimension : layout.dimensions) {
        std::set<int> positions;
        for (const int rank : ranks) positions.insert(dimension.position(rank));
        selected *= positions.size();
        if (std::ssize(positions) < dimension.size)
            only.positions.push_back({dimension.name, {positions.begin(), positions.end()}});
    }
    return selected == ranks.size() ? only : Selection{.ranks = ranks};
}

/// In percent of an even share. Returns none if all are even.
std::vector<double> weights_of(std::vector<double> shares) {
    const double even = std::accumulate(shares.begin(), shares.end(), 0.0) / static_cast<double>(shares.size());
    for (double& share : shares) share = std::round(share / even * 100);
    return std::ranges::count(shares, 100.0) == std::ssize(shares) ? std::vector<double>() : shares;
}

WorkloadCall workload_call_of(const MergedCall& merged, const JobLayout& layout, bool knows_roots) {
    const RecordedCall& call = merged.call;
    const GroupFamily& family = layout.families[call.group];
    WorkloadCall written{.call = workload_call_names[static_cast<int>(call.name)],
                         .group = family.name,
                         .count = std::max<std::uint64_t>(call.count, 1),
                         .type = call.type,
                         .op = call.op,
                         .only = selection_of(merged.groups, family, layout),
                         .overlaps = call.overlaps};
    switch (call.name) {
        case CallName::broadcast:
        case CallName::reduce:
        case CallName::gather:
        case CallName::scatter: written.root = knows_roots ? call.peer : -1; break;
        case CallName::shift: written.route.to = call.peer > 0 ? Route::Kind::next : Route::Kind::previous; break;
        case CallName::send:
            written.route = {Route::Kind::member, merged.sender + call.peer, merged.sender};
            if (call.peer == 1) written.route = {Route::Kind::next, 0, merged.sender};
            if (call.peer == -1) written.route = {Route::Kind::previous, 0, merged.sender};
            break;
        case CallName::alltoall:
            if (call.is_uneven && !family.shares.empty()) written.weights = weights_of(family.shares);
            if (!written.weights.empty()) written.call = "alltoallv";
            break;
        default: break;
    }
    return written;
}

/// The outermost dimension that is data-parallel or part of such a group, or -1.
int data_parallel_dimension(const JobLayout& layout) {
    const auto is_data_parallel = [](const std::string& name) {
        return name.starts_with("dp") || name == "edp" || name == "fsdp" || name == "replicate" || name == "data";
    };
    for (auto index = static_cast<int>(layout.dimensions.size()) - 1; index >= 0; --index) {
        const auto ends_here = [&](const GroupFamily& family) {
            return is_data_parallel(family.name) && !family.is_listed() && family.dimensions.back() == index;
        };
        const JobDimension& dimension = layout.dimensions[index];
        if (dimension.has_transfers) continue;
        if (is_data_parallel(dimension.name) || std::ranges::any_of(layout.families, ends_here)) return index;
    }
    return -1;
}

bool depends_on_size(const WorkloadCall& call, const std::string& dimension) {
    return !call.only.ranks.empty() ||
           std::ranges::count(call.only.positions, dimension, &workload::Positions::dimension) > 0;
}

}  // namespace

workload::Workload describe_step(const MergedStep& step, const JobLayout& layout, bool knows_roots) {
    workload::Workload workload;
    std::vector<WorkloadCall> calls;
    std::set<int> used;
    for (const MergedCall& merged : step.calls) {
        calls.push_back(workload_call_of(merged, layout, knows_roots));
        used.insert(merged.call.group);
    }
    workload.step = fold_repeats(calls, step.order);

    for (const JobDimension& each : layout.dimensions) workload.layout.dimensions.push_back({each.name, each.size});
    for (const int index : used) {
        const GroupFamily& family = layout.families[index];
        if (family.is_listed()) {
            workload.listed_groups.push_back({.name = family.name, .members = family.groups});
            std::ranges::sort(workload.listed_groups.back().members);
        } else if (family.dimensions.size() > 1 && family.dimensions.size() < layout.dimensions.size()) {
            CombinedGroup& combined = workload.layout.groups.emplace_back(CombinedGroup{family.name});
            for (const int dimension : family.dimensions)
                combined.dimensions.push_back(layout.dimensions[dimension].name);
        }
    }
    const int scaled = data_parallel_dimension(layout);
    const auto is_fixed = [&](const WorkloadCall& call) {
        return depends_on_size(call, layout.dimensions[scaled].name);
    };
    if (!workload.listed_groups.empty())
        workload.ranks = layout.ranks();
    else if (scaled >= 0 && std::ranges::none_of(calls, is_fixed))
        workload.layout.dimensions[scaled].size = Dimension::automatic;
    return workload;
}

}  // namespace rollcall::job_logs::steps
