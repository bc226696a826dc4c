#include "programs/fabric/search/alibis.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "core/quantile.hpp"
#include "programs/fabric/search/diagnosis.hpp"
#include "programs/fabric/search/entrants.hpp"

namespace rollcall::locate {
namespace {

/// What the trials between hosts show of each port and each uplink. A failure counts as a rate of 0.
class Paths {
public:
    Paths(const Fabric& fabric, std::span<const Trial> trials, const std::set<Port>& accused)
        : fabric_(fabric), kinds_(kinds_of(fabric)) {
        for (const Trial& trial : trials) {
            if (trial.scope == Scope::within || trial.observation.outcome == Outcome::not_run) continue;
            const auto& [a, b] = trial.experiment;
            const double rate = rate_of(trial);
            for (const auto& [own, other] : {std::pair(a, b), std::pair(b, a)}) {
                best_[own] = std::max(best_[own], rate);
                if (accused.contains(own)) meetings_[own].emplace_back(other, rate);
            }
            if (accused.contains(a) || accused.contains(b) || !is_placed(a) || !is_placed(b)) continue;
            for (const int above : uplinks_between(a, b)) {
                crossings_[{above, a.rail, any_kind}].push_back(rate);
                if (kinds_[a.node] == kinds_[b.node]) crossings_[{above, a.rail, kinds_[a.node]}].push_back(rate);
            }
        }
    }

    /// Whether the port did badly with a partner, and over uplinks, that do well without it.
    bool is_its_own(const Fault& fault) const {
        const Port& port = fault.ports.front();
        const bool is_about_speed = fault.rate > 0;
        const double bad_up_to = std::sqrt(fault.rate * fault.expected);
        const auto serves_others = [&](int above) {
            const auto rates = crossings_.find({above, port.rail, is_about_speed ? kinds_[port.node] : any_kind});
            return rates != crossings_.end() && quantile(rates->second, 0.5) > bad_up_to;
        };
        return std::ranges::any_of(meetings_.at(port), [&](const std::pair<Port, double>& meeting) {
            const auto& [partner, rate] = meeting;
            if (is_about_speed && (rate == 0 || kinds_[partner.node] != kinds_[port.node])) return false;
            return rate <= bad_up_to && best_.at(partner) > bad_up_to && is_placed(port) && is_placed(partner) &&
                   std::ranges::all_of(uplinks_between(port, partner), serves_others);
        });
    }

private:
    static constexpr int any_kind = -1;

    static double rate_of(const Trial& trial) {
        const Observation& seen = trial.observation;
        return seen.outcome == Outcome::measured ? std::min(seen.forth, seen.back) : 0;
    }

    bool is_placed(const Port& port) const { return fabric_.hosts[port.node].leaf >= 0; }

    std::vector<int> uplinks_between(const Port& a, const Port& b) const {
        std::vector<int> one = switches_above(fabric_, a.node);
        std::vector<int> other = switches_above(fabric_, b.node);
        while (!one.empty() && !other.empty() && one.back() == other.back()) {
            one.pop_back();
            other.pop_back();
        }
        one.insert(one.end(), other.begin(), other.end());
        return one;
    }

    const Fabric& fabric_;
    std::vector<int> kinds_;
    std::map<Port, double> best_;
    std::map<Port, std::vector<std::pair<Port, double>>> meetings_;       ///< of the accused
    std::map<std::tuple<int, int, int>, std::vector<double>> crossings_;  ///< by switch, rail and kind
};

std::set<int> hosts_in(const std::vector<Fault>& faults, const auto& is_chosen) {
    std::set<int> hosts;
    for (const Fault& fault : faults) {
        if (is_chosen(fault)) hosts.insert(fault.ports.front().node);
    }
    return hosts;
}

/// Replaces the chosen faults, of which there is one at least, by one that they have in common.
void pool_as_one(std::vector<Fault>& faults, const auto& is_chosen) {
    Fault shared = *std::ranges::find_if(faults, is_chosen);
    shared.claim = Claim::common;
    std::set<Port> ports;
    for (const Fault& fault : faults) {
        if (is_chosen(fault)) ports.insert(fault.ports.begin(), fault.ports.end());
    }
    shared.ports.assign(ports.begin(), ports.end());
    std::erase_if(faults, is_chosen);
    faults.push_back(std::move(shared));
}

/// The same GPUs fail in the same way in every host of a kind, as when a setting breaks one route between them.
void pool_like_failures(const Fabric& fabric, std::vector<Fault>& faults, const std::set<int>& lost) {
    constexpr std::size_t least_hosts = 3;
    const std::vector<int> kinds = kinds_of(fabric);
    std::map<int, std::size_t> alive;  // by kind
    for (int host = 0; host < std::ssize(kinds); ++host) alive[kinds[host]] += lost.contains(host) ? 0 : 1;

    const auto is_failure = [](const Fault& fault) {
        return convicts_a_host(fault) && fault.symptom >= Symptom::flaky && fault.symptom != Symptom::lost;
    };
    using Pattern = std::tuple<int, Symptom, std::vector<int>>;
    const auto pattern_of = [&](const Fault& fault) {
        Pattern pattern{kinds[fault.ports.front().node], fault.symptom, {}};
        for (const Port& port : fault.ports) std::get<2>(pattern).push_back(port.rail);
        return pattern;
    };
    std::map<Pattern, std::set<int>> sharers;
    for (const Fault& fault : faults) {
        if (is_failure(fault) && !lost.contains(fault.ports.front().node))
            sharers[pattern_of(fault)].insert(fault.ports.front().node);
    }
    for (const auto& each : sharers) {
        if (each.second.size() < std::max(least_hosts, alive[std::get<0>(each.first)])) continue;
        pool_as_one(faults, [&](const Fault& fault) { return is_failure(fault) && pattern_of(fault) == each.first; });
    }
}

}  // namespace

void doubt_shared_paths(const Fabric& fabric, std::vector<Fault>& faults, std::span<const Trial> trials) {
    if (deepest_tier(fabric) < 0) return;
    std::set<std::pair<Port, Symptom>> seen_within;
    for (const Fault& fault : faults) {
        if (fault.scope != Scope::within) continue;
        for (const Port& port : fault.ports) seen_within.insert({port, fault.symptom});
    }
    const auto is_open_to_doubt = [&](const Fault& fault) {
        return fault.scope == Scope::rails && fault.claim == Claim::part && !fault.evidence.empty() &&
               !seen_within.contains({fault.ports.front(), fault.symptom});
    };
    if (std::ranges::none_of(faults, is_open_to_doubt)) return;
    std::set<Port> accused;
    for (const Fault& fault : faults) {
        if (fault.scope != Scope::uplinks && fault.claim == Claim::part)
            accused.insert(fault.ports.begin(), fault.ports.end());
    }
    const Paths paths(fabric, trials, accused);
    for (Fault& fault : faults) {
        if (is_open_to_doubt(fault) && !paths.is_its_own(fault)) fault.claim = Claim::behind;
    }
}

void doubt_unmatched_routes(const Fabric& fabric, std::vector<Fault>& faults, std::span<const Trial> trials) {
    const std::vector<int> kinds = kinds_of(fabric);
    for (Fault& fault : faults) {
        if (fault.scope != Scope::within || fault.claim != Claim::link || fault.symptom != Symptom::slow) continue;
        const int host = fault.ports.front().node;
        const auto is_its_like = [&](const Trial& trial) {
            const auto& [a, b] = trial.experiment;
            return trial.scope == Scope::within && trial.observation.outcome == Outcome::measured && a.node != host &&
                   kinds[a.node] == kinds[host] && a.rail == fault.ports.front().rail &&
                   b.rail == fault.ports.back().rail;
        };
        if (std::ranges::any_of(trials, is_its_like)) continue;
        fault.claim = Claim::unclear;
        fault.symptom = Symptom::none;
    }
}

void pool_universal_faults(const Fabric& fabric, std::vector<Fault>& faults) {
    const auto is_loss = [](const Fault& fault) { return fault.symptom == Symptom::lost; };
    const std::set<int> lost = hosts_in(faults, is_loss);
    for (const Symptom symptom : {Symptom::failed, Symptom::hung, Symptom::corrupt}) {
        const auto is_total = [&](const Fault& fault) {
            return fault.symptom == symptom && convicts_a_host(fault) &&
                   std::ssize(fault.ports) == fabric.hosts[fault.ports.front().node].rails;
        };
        std::set<int> hosts = hosts_in(faults, is_total);
        if (hosts.size() < 2) continue;
        hosts.insert(lost.begin(), lost.end());
        if (hosts.size() == fabric.hosts.size()) pool_as_one(faults, is_total);
    }
    pool_like_failures(fabric, faults, lost);
    // That is also how it looks when the launcher ends the job, or the leading host is cut off.
    if (lost.size() >= 2 && 2 * lost.size() > fabric.hosts.size()) pool_as_one(faults, is_loss);
}

}  // namespace rollcall::locate
