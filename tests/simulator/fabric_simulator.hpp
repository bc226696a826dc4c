#pragma once

#include <functional>
#include <map>
#include <random>
#include <set>

#include "programs/fabric/search/search.hpp"

// A simulated cluster that answers a search's experiments. It knows where the faults are, and nothing of the search.

namespace rollcall::simulation {

struct Cluster {
    search::Fabric fabric;
    double noise = 0.03;
    double tail_share = 0;  ///< the share of measurements that lose `tail_loss`
    double tail_loss = 0.3;
    double variety = 0;                     ///< each healthy rail loses a random share, up to this
    std::map<search::Port, double> losses;  ///< the share of its rate that each faulty rail loses
    /// Called after each experiment, and may change its result.
    std::function<void(const search::Experiment&, search::Observation&)> inject_fault;
};

constexpr double rail_rate = 48;
constexpr double inner_rate = 350;

/// Identical hosts, named `h0`, `h1` and so on.
Cluster cluster_of(int hosts, int rails = 8);

struct Result {
    search::Diagnosis diagnosis;
    std::vector<search::Trial> trials;  ///< only when asked for
    std::map<search::Scope, int> rounds;
    double longest_plan_s = 0;  ///< the longest time to plan a round or give the diagnosis

    /// The host ports that the search blames.
    std::set<search::Port> blamed() const;
    /// Whether the search blames a part or a link that is healthy.
    bool blames_healthy_part(const Cluster& cluster) const;
    bool names_every_fault(const Cluster& cluster) const;
};

/// Throws std::logic_error if a round uses a port twice, or crosses rails between hosts.
Result simulate(const Cluster& cluster, std::uint64_t seed, const search::SearchOptions& options = {},
                bool keeps_trials = false);

/// Slows one random rail by `loss` on each of `hosts` random hosts, or with `is_whole` all their rails.
void plant(Cluster& cluster, int hosts, double loss, bool is_whole, std::mt19937_64& random);

}  // namespace rollcall::simulation
