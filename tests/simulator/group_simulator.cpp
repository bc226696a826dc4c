#include "simulator/group_simulator.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <stdexcept>

#include "core/stopwatch.hpp"

namespace rollcall::simulation {

using namespace search;

namespace {

class GroupHardware {
public:
    GroupHardware(const GroupCluster& cluster, std::uint64_t seed)
        : cluster_(cluster), faults_(cluster.faults), random_(seed) {}

    std::vector<GroupObservation> run(const GroupRound& round, int number) {
        std::vector<std::uint64_t> busy_rails(cluster_.fabric.hosts.size());
        std::vector<GroupObservation> observations;
        observations.reserve(round.size());
        for (const GroupExperiment& experiment : round) {
            if (experiment.members.size() < 2) throw std::logic_error("a group has fewer than two members");
            Rails rails;
            for (const Port& port : experiment.members) {
                const std::uint64_t bit = std::uint64_t{1} << port.rail;
                if (port.rail >= cluster_.fabric.hosts.at(port.node).rails) throw std::logic_error("no such rail");
                if ((busy_rails[port.node] & bit) != 0) throw std::logic_error("a port is used twice");
                busy_rails[port.node] |= bit;
                rails[port.node] |= bit;
            }
            observations.push_back(run(experiment, rails, number));
        }
        return observations;
    }

private:
    using Rails = std::map<int, std::uint64_t>;  // a bit for each rail, by host

    GroupObservation run(const GroupExperiment& experiment, const Rails& rails, int round) {
        std::vector<CollectiveFault*> present;
        for (CollectiveFault& fault : faults_) {
            if (round >= fault.first_round && is_in(fault, rails)) present.push_back(&fault);
        }
        const double rate = healthy_rate(rails) * (1 + cluster_.group_noise * normal_(random_));
        GroupObservation observation{std::vector<CollectiveResult>(experiment.collectives.size())};
        for (std::size_t i = 0; i < experiment.collectives.size(); ++i) {
            CollectiveResult& result = observation.results[i];
            result.outcome = Outcome::measured;
            double loss = 0;
            for (CollectiveFault* const fault : present) {
                if (fault->collective.value_or(experiment.collectives[i]) != experiment.collectives[i]) continue;
                if (fault->times == 0 || (fault->chance < 1 && chance_(random_) >= fault->chance)) continue;
                if (fault->times > 0) --fault->times;
                loss = std::max(loss, fault->loss);
                if (fault->outcome != Outcome::measured && !has_stopped(result)) result.outcome = fault->outcome;
            }
            if (has_stopped(result)) break;
            const double share = experiment.collectives[i] == GroupCollective::alltoall ? 0.3 : 1;
            result.busbw = std::max(0.01, rate * share * (1 - loss) * (1 + cluster_.noise * normal_(random_)));
            if (cluster_.tail_share > 0 && chance_(random_) < cluster_.tail_share) result.busbw *= 0.7;
        }
        return observation;
    }

    static bool has_stopped(const CollectiveResult& result) {
        return result.outcome == Outcome::failed || result.outcome == Outcome::hung;
    }

    bool is_in(const CollectiveFault& fault, const Rails& rails) const {
        if (std::ssize(rails) < fault.least_hosts || std::ssize(rails) > fault.most_hosts) return false;
        if (fault.other_host >= 0 && !rails.contains(fault.other_host)) return false;
        if (fault.host < 0) return true;
        const auto own = rails.find(fault.host);
        if (own == rails.end() || (fault.rail >= 0 && (own->second >> fault.rail & 1U) == 0)) return false;
        return !fault.needs_all_rails || std::popcount(own->second) == cluster_.fabric.hosts[fault.host].rails;
    }

    double healthy_rate(const Rails& rails) const {
        const auto& [first_host, first_rails] = *rails.begin();
        const Host& first = cluster_.fabric.hosts[first_host];
        // Rails differ, as GPUs under different PCIe switches do.
        double rate = 45.0 * std::popcount(first_rails) * (1 + 0.1 * std::countr_zero(first_rails));
        bool is_one_clique = !first.clique.empty();
        bool is_one_leaf = true;
        std::size_t longest_kind = 0;
        for (const auto& [index, own] : rails) {
            const Host& host = cluster_.fabric.hosts[index];
            is_one_clique = is_one_clique && host.clique == first.clique;
            is_one_leaf = is_one_leaf && host.leaf == first.leaf;
            longest_kind = std::max(longest_kind, host.kind.size());
        }
        rate /= 1 + static_cast<double>(longest_kind);
        if (rails.size() == 1 || is_one_clique) return 10 * rate;
        return rate * (is_one_leaf ? 1 : 0.6) / std::sqrt(static_cast<double>(rails.size()));
    }

    const GroupCluster& cluster_;
    std::vector<CollectiveFault> faults_;
    std::mt19937_64 random_;
    std::normal_distribution<double> normal_;
    std::uniform_real_distribution<double> chance_;
};

bool has_a_hang(const GroupObservation& observation) {
    return std::ranges::count(observation.results, Outcome::hung, &CollectiveResult::outcome) > 0;
}

}  // namespace

GroupCluster group_cluster_of(int hosts, int rails) {
    GroupCluster cluster;
    for (int host = 0; host < hosts; ++host)
        cluster.fabric.hosts.push_back({"h" + std::to_string(host), "like", rails});
    return cluster;
}

GroupSearchResult simulate_groups(const GroupCluster& cluster, std::uint64_t seed, bool keeps_trials) {
    search::Diagnosis all_good{.good_hosts = std::vector<int>(cluster.fabric.hosts.size())};
    std::iota(all_good.good_hosts.begin(), all_good.good_hosts.end(), 0);
    GroupHardware hardware(cluster, seed);
    GroupSearch search(cluster.fabric, cluster.pairs.value_or(all_good), {});
    GroupSearchResult result{search.diagnose()};
    for (GroupRound round = search.plan(); !round.empty();) {
        std::vector<GroupObservation> observations = hardware.run(round, ++result.rounds);
        if (cluster.after_round) cluster.after_round(result.rounds, round, observations, search);
        result.rounds_with_hangs += std::ranges::any_of(observations, has_a_hang) ? 1 : 0;
        const Stopwatch planning;
        search.observe(std::move(observations));
        round = search.plan();
        GroupDiagnosis diagnosis = search.diagnose();
        result.longest_plan_s = std::max(result.longest_plan_s, planning.elapsed_s());
        if (diagnosis.bad_hosts != result.diagnosis.bad_hosts) result.rounds_to_blame = result.rounds;
        result.diagnosis = std::move(diagnosis);
    }
    if (result.rounds == 0) result.diagnosis = search.diagnose();
    if (keeps_trials) result.trials = search.trials();
    return result;
}

std::set<Port> GroupSearchResult::blamed_ports() const {
    std::set<Port> ports;
    for (const GroupFault& fault : diagnosis.faults) {
        if (blames_one_host(fault)) ports.insert(fault.ports.begin(), fault.ports.end());
    }
    return ports;
}

}  // namespace rollcall::simulation
