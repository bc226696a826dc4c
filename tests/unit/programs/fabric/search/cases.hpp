#pragma once

#include <gmock/gmock.h>

#include "programs/fabric/search/explanation.hpp"
#include "simulator/fabric_simulator.hpp"

namespace rollcall::locate {

using simulation::Cluster;
using simulation::cluster_of;
using simulation::simulate;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// A search's result, with its findings as they would be printed.
struct Told : simulation::Result {
    std::vector<Finding> findings;
    std::vector<std::string> texts;
    Verdict verdict = Verdict::pass;
};

inline Told tell(const Cluster& cluster, const SearchOptions& options = {}, std::uint64_t seed = 1) {
    Told told{simulate(cluster, seed, options, true)};
    std::vector<std::vector<Rank>> ranks;
    int rank = 0;
    for (const Host& host : cluster.fabric.hosts) {
        ranks.emplace_back();
        for (int rail = 0; rail < host.rails; ++rail) ranks.back().push_back({rank++, host.name, rail});
    }
    for (const Fault& fault : told.diagnosis.faults) {
        told.findings.push_back(explain(fault, {cluster.fabric, told.trials, ranks}));
        told.texts.push_back(told.findings.back().text);
    }
    told.verdict = verdict_of(told.findings);
    return told;
}

inline bool holds(const Experiment& experiment, const Port& port) {
    return experiment.a == port || experiment.b == port;
}
inline bool is_inside(const Experiment& experiment) { return experiment.a.node == experiment.b.node; }

inline void slow_down(Observation& observation, double factor) {
    observation.forth *= factor;
    observation.back *= factor;
}

}  // namespace rollcall::locate
