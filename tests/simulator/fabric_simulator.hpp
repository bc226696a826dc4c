#pragma once

#include <functional>
#include <map>
#include <random>
#include <set>

#include "programs/fabric/search/search.hpp"

// A made-up cluster that answers a search's experiments. It knows the truth, and nothing of how the search reasons.

namespace rollcall::simulation {

struct Cluster {
    search::Fabric fabric;
    double noise = 0.03;
    double tail_share = 0;  ///< of the measurements, which are then `tail_loss` slow
    double tail_loss = 0.3;
    double variety = 0;                     ///< healthy rails lose up to this much, evenly spread
    std::map<search::Port, double> losses;  ///< the faulty rails, and what each loses
    /// May change what an experiment gave.
    std::function<void(const search::Experiment&, search::Observation&)> inject_fault;
};

constexpr double rail_rate = 48;
constexpr double inner_rate = 350;

/// Like hosts, named `h0`, `h1` and so on.
Cluster cluster_of(int hosts, int rails = 8);

struct Result {
    search::Diagnosis diagnosis;
    std::vector<search::Trial> trials;  ///< only when asked for
    std::map<search::Scope, int> rounds;
    double longest_plan_s = 0;  ///< from handing in one round to having the next, or the diagnosis

    /// The ports of hosts that are said to be at fault.
    std::set<search::Port> blamed() const;
    /// Whether a part, or a link between two, is said to be at fault and is not.
    bool blames_healthy_part(const Cluster& cluster) const;
    bool names_every_fault(const Cluster& cluster) const;
};

/// Throws std::logic_error if a round uses a port twice, or crosses rails between hosts.
Result simulate(const Cluster& cluster, std::uint64_t seed, const search::SearchOptions& options = {},
                bool keeps_trials = false);

/// Makes one rail, on each of `hosts` hosts, lose `loss`; or with `is_whole` all their rails.
void plant(Cluster& cluster, int hosts, double loss, bool is_whole, std::mt19937_64& random);

}  // namespace rollcall::simulation
