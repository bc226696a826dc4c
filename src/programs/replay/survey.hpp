#pragma once

#include "core/environment.hpp"
#include "programs/replay/judge/surroundings.hpp"
#include "workload/workload_plan.hpp"

// Finds out where each rank is in the network, so that a longer path is not taken for a fault.

namespace rollcall::replay {

struct RankSurvey {
    std::int32_t rank = 0;
    std::string clique;            ///< of its GPU
    std::string topology_address;  ///< as Slurm gives it: `spine1.leaf3.node07`

    static void fields(auto& self, auto&& visit) {
        visit("rank", self.rank);
        visit("clique", self.clique);
        visit("topology_address", self.topology_address);
    }
};

/// The cliques stay empty if the driver does not answer within `limit_s`.
std::vector<RankSurvey> survey_ranks(const std::vector<Rank>& own_ranks, const Environment& environment,
                                     double limit_s);

/// By rank. `surveys` has one for every rank, in any order.
std::vector<Surroundings> surroundings_of(const workload::WorkloadPlan& plan, const std::vector<RankSurvey>& surveys);

}  // namespace rollcall::replay
