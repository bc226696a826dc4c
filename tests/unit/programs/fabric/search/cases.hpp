#pragma once

#include <gmock/gmock.h>

#include "programs/fabric/search/explanation.hpp"
#include "simulator/fabric_simulator.hpp"

namespace rollcall::search {

using simulation::Cluster;
using simulation::cluster_of;
using simulation::simulate;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

/// A search's result, with its findings as they would be printed.
struct Explained : simulation::Result {
    std::vector<Finding> findings;
    std::vector<std::string> texts;
    Verdict verdict = Verdict::pass;
};

inline Explained search_and_explain(const Cluster& cluster, const SearchOptions& options = {}, std::uint64_t seed = 1) {
    Explained explained{simulate(cluster, seed, options, true)};
    std::vector<std::vector<Rank>> ranks;
    int rank = 0;
    for (const Host& host : cluster.fabric.hosts) {
        ranks.emplace_back();
        for (int rail = 0; rail < host.rails; ++rail) ranks.back().push_back({rank++, host.name, rail});
    }
    for (const Fault& fault : explained.diagnosis.faults) {
        explained.findings.push_back(explain(fault, {cluster.fabric, explained.trials, ranks}));
        explained.texts.push_back(explained.findings.back().text);
    }
    explained.verdict = verdict_of(explained.findings);
    return explained;
}

inline bool includes(const Experiment& experiment, const Port& port) {
    return experiment.a == port || experiment.b == port;
}
inline bool is_inside(const Experiment& experiment) { return experiment.a.node == experiment.b.node; }

inline void slow_down(Observation& observation, double factor) {
    observation.a_to_b *= factor;
    observation.b_to_a *= factor;
}

}  // namespace rollcall::search
