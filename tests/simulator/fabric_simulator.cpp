#include "simulator/fabric_simulator.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "core/stopwatch.hpp"

namespace rollcall::simulation {

using namespace search;

namespace {

class Hardware {
public:
    Hardware(const Cluster& cluster, std::uint64_t seed) : cluster_(cluster), random_(seed) {
        for (const Host& host : cluster.fabric.hosts) {
            firsts_.push_back(rates_.size());
            for (int rail = 0; rail < host.rails; ++rail)
                rates_.push_back(rail_rate * (1 - (cluster.variety > 0 ? cluster.variety * chance_(random_) : 0)));
        }
        for (const auto& [port, loss] : cluster.losses) rates_[place_of(port)] = rail_rate * (1 - loss);
    }

    std::vector<Observation> run(const Round& round) {
        std::vector<char> is_busy(rates_.size());
        std::vector<Observation> observations(round.experiments.size());
        for (std::size_t i = 0; i < observations.size(); ++i) {
            const auto& [a, b] = round.experiments[i];
            if (++is_busy[place_of(a)] > 1 || ++is_busy[place_of(b)] > 1)
                throw std::logic_error("a port is used twice");
            if (a.node != b.node && a.rail != b.rail) throw std::logic_error("an experiment crosses rails");
            double rate = a.node == b.node ? inner_rate : std::min(rates_[place_of(a)], rates_[place_of(b)]);
            rate *= std::max(0.01, 1 + cluster_.noise * normal_(random_));
            if (cluster_.tail_share > 0 && chance_(random_) < cluster_.tail_share) rate *= 1 - cluster_.tail_loss;
            Observation& observation = observations[i];
            observation.outcome = Outcome::measured;
            observation.a_to_b = observation.b_to_a = rate;
            if (cluster_.inject_fault) cluster_.inject_fault(round.experiments[i], observation);
        }
        return observations;
    }

private:
    std::size_t place_of(const Port& port) const { return firsts_[port.node] + port.rail; }

    const Cluster& cluster_;
    std::mt19937_64 random_;
    std::normal_distribution<double> normal_;
    std::uniform_real_distribution<double> chance_;
    std::vector<std::size_t> firsts_;
    std::vector<double> rates_;
};

}  // namespace

Cluster cluster_of(int hosts, int rails) {
    Cluster cluster;
    for (int host = 0; host < hosts; ++host)
        cluster.fabric.hosts.push_back({"h" + std::to_string(host), "like", rails});
    return cluster;
}

Result simulate(const Cluster& cluster, std::uint64_t seed, const SearchOptions& options, bool keeps_trials) {
    Hardware hardware(cluster, seed);
    Search search(cluster.fabric, options);
    Result result;
    for (Round round = search.plan(); !round.experiments.empty();) {
        ++result.rounds[round.scope];
        std::vector<Observation> observations = hardware.run(round);
        const Stopwatch planning;
        search.observe(std::move(observations));
        round = search.plan();
        result.longest_plan_s = std::max(result.longest_plan_s, planning.elapsed_s());
    }
    const Stopwatch summing;
    result.diagnosis = search.diagnose();
    result.longest_plan_s = std::max(result.longest_plan_s, summing.elapsed_s());
    if (keeps_trials) result.trials = search.trials();
    return result;
}

std::set<Port> Result::blamed() const {
    std::set<Port> ports;
    for (const Fault& fault : diagnosis.faults) {
        if (fault.conclusion == Conclusion::part && fault.scope != Scope::uplinks)
            ports.insert(fault.ports.begin(), fault.ports.end());
    }
    return ports;
}

bool Result::blames_healthy_part(const Cluster& cluster) const {
    return std::ranges::any_of(diagnosis.faults, [&](const Fault& fault) {
        if (fault.symptom == Symptom::none || fault.conclusion == Conclusion::common_cause) return false;
        const auto is_faulty = [&](const Port& port) { return cluster.losses.contains(port); };
        if (fault.scope != Scope::rails) return true;
        return fault.conclusion == Conclusion::part ? !std::ranges::all_of(fault.ports, is_faulty)
                                                    : std::ranges::none_of(fault.ports, is_faulty);
    });
}

bool Result::names_every_fault(const Cluster& cluster) const {
    const std::set<Port> named = blamed();
    return std::ranges::all_of(cluster.losses, [&](const auto& fault) { return named.contains(fault.first); });
}

void plant(Cluster& cluster, int hosts, double loss, bool is_whole, std::mt19937_64& random) {
    std::vector<int> order(cluster.fabric.hosts.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    cluster.losses.clear();
    for (int i = 0; i < hosts; ++i) {
        const int rails = cluster.fabric.hosts[order[i]].rails;
        const int chosen = static_cast<int>(random() % rails);
        for (int rail = 0; rail < rails; ++rail) {
            if (is_whole || rail == chosen) cluster.losses[{order[i], rail}] = loss;
        }
    }
}

}  // namespace rollcall::simulation
