#include "programs/replay/survey.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"
#include "system/detached_call.hpp"
#include "vendors/gpu_health.hpp"

namespace rollcall::replay {
namespace {

/// A GPU that has dropped out of its clique is faulty, so its groups must still be compared with the others. Each rank
/// therefore gets the clique of most GPUs of its host, and a host without one gets that of the host before it.
void set_cliques(const std::vector<Rank>& ranks, const std::vector<RankSurvey>& surveys,
                 std::vector<Surroundings>& all) {
    using GpusByClique = std::map<std::string_view, int>;
    std::map<std::string_view, GpusByClique> by_host;
    for (const RankSurvey& survey : surveys) {
        if (!survey.clique.empty()) ++by_host[ranks[survey.rank].host][survey.clique];
    }
    const auto first = std::ranges::find_if(ranks, [&](const Rank& rank) { return by_host.contains(rank.host); });
    if (first == ranks.end()) return;
    const GpusByClique* counts = &by_host.at(first->host);
    for (const Rank& rank : ranks) {
        if (const auto own = by_host.find(rank.host); own != by_host.end()) counts = &own->second;
        all[rank.rank].clique = std::ranges::max_element(*counts, {}, &GpusByClique::value_type::second)->first;
    }
}

void set_overlapped_kinds(const workload::WorkloadPlan& plan, std::vector<Surroundings>& all) {
    std::set<int> overlapped;
    for (const workload::PlannedCall& call : plan.step) {
        if (call.overlaps) overlapped.insert(call.kind);
    }
    for (const int kind : overlapped) {
        for (const Rank& rank : plan.partitions[plan.kinds[kind].partition].ranks) {
            if (plan.kinds[kind].includes(rank.group)) all[rank.rank].overlapped_kinds.push_back(kind);
        }
    }
}

}  // namespace

std::vector<RankSurvey> survey_ranks(const std::vector<Rank>& own_ranks, const Environment& environment,
                                     double limit_s) {
    std::vector<RankSurvey> surveys;
    std::vector<std::string> addresses;
    for (const Rank& rank : own_ranks) {
        surveys.push_back({rank.rank, "", value_of(environment, "SLURM_TOPOLOGY_ADDR")});
        if (rank.device >= 0) addresses.push_back(rank.pci);
    }
    if (addresses.empty()) return surveys;
    if (const auto health = call_within(limit_s, [addresses] { return read_gpu_health(addresses); })) {
        for (std::size_t local = 0; local < health->size(); ++local)
            surveys[local].clique = (*health)[local].clique_name();
    }
    return surveys;
}

std::vector<Surroundings> surroundings_of(const workload::WorkloadPlan& plan, const std::vector<RankSurvey>& surveys) {
    const std::vector<Rank>& ranks = plan.partitions.front().ranks;
    std::vector<Surroundings> all(ranks.size());
    for (const RankSurvey& survey : surveys) {
        const std::size_t node = survey.topology_address.rfind('.');
        if (node != std::string::npos)
            all[survey.rank].switches = split_text(survey.topology_address.substr(0, node), '.');
    }
    set_cliques(ranks, surveys, all);
    set_overlapped_kinds(plan, all);
    return all;
}

}  // namespace rollcall::replay
