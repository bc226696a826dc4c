#include "programs/fabric/summing_up.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "programs/fabric/search/diagnosis.hpp"
#include "programs/fabric/search/explanation.hpp"

namespace rollcall::experiments {
namespace {

constexpr const char* node_name_key = "slurm_node";
constexpr const char* counters_key = "fabric.port_counters";

/// `rail 3 slow`, `GPUs 2-3 hung`.
std::string reason_for(const locate::Fault& fault, const std::vector<Rank>& own) {
    if (fault.symptom == locate::Symptom::lost) return "lost";
    constexpr std::array symptoms{"", "slow", "under the limit", "flaky", "failed", "hung", "corrupt"};
    std::vector<int> rails;
    rails.reserve(fault.ports.size());
    for (const locate::Port& port : fault.ports) rails.push_back(port.rail);
    const bool is_one = rails.size() == 1;
    std::string_view unit = is_one ? "rail" : "rails";
    if (fault.scope == locate::Scope::within) unit = is_one ? "GPU" : "GPUs";
    if (fault.scope == locate::Scope::within && own[0].device < 0) unit = is_one ? "process" : "processes";
    return fmt::format("{} {} {}", unit, fold_ranges(rails), symptoms.at(static_cast<int>(fault.symptom)));
}

std::vector<HostStanding> standings_of(const locate::Diagnosis& diagnosis, const Background& background,
                                       const std::vector<RankTransport>& transports) {
    std::map<int, std::string> reasons;
    for (const locate::Fault& fault : diagnosis.faults) {
        const int host = fault.ports.empty() ? 0 : fault.ports[0].node;
        if (locate::convicts_a_host(fault)) reasons.try_emplace(host, reason_for(fault, background.ranks[host]));
    }
    std::vector<HostStanding> standings;
    standings.reserve(background.ranks.size() + background.broken_hosts.size());
    for (const std::string& host : background.broken_hosts) standings.push_back({host, "", false, "GPUs unusable"});
    for (const int host : diagnosis.bad_hosts)
        standings.push_back({background.ranks[host][0].host, "", false, reasons[host]});
    std::set<std::string> doubtful(background.doubtful_hosts.begin(), background.doubtful_hosts.end());
    for (const std::string& host : hosts_with_untested_fabric(transports)) doubtful.insert(host);
    for (const int host : diagnosis.good_hosts) {
        const std::string& name = background.ranks[host][0].host;
        if (!doubtful.contains(name)) standings.push_back({name, "", true});
    }
    return standings;
}

std::string what_was_not_covered(const locate::Search& search, const Background& background) {
    const locate::Fabric& fabric = search.fabric();
    std::set<std::pair<int, int>> pairs;
    for (const locate::Trial& trial : search.trials()) {
        const auto& [a, b] = trial.experiment;
        if (a.node != b.node && trial.observation.outcome != locate::Outcome::not_run)
            pairs.insert(std::minmax(a.node, b.node));
    }
    const std::size_t all_pairs = fabric.hosts.size() * (fabric.hosts.size() - 1) / 2;
    std::vector<std::string> gaps;
    if (pairs.size() < all_pairs) {
        gaps.push_back(fmt::format("{} of the {} pairs of hosts{}", all_pairs - pairs.size(), all_pairs,
                                   background.options.all_pairs ? "" : " (--all-pairs)"));
    }
    if (fabric.switches.empty() && fabric.hosts.size() > 3)
        gaps.emplace_back("the switches' uplinks as such (--topology)");
    if (background.options.min_busbw == 0) gaps.emplace_back("a slowness that all share (--min-busbw)");
    const auto has_rails = [](const locate::Host& host) { return host.rails > 1; };
    if (fabric.hosts.size() > 1 && std::ranges::any_of(fabric.hosts, has_rails))
        gaps.emplace_back("traffic from one rail to another");
    if (background.ranks[0][0].device < 0) gaps.emplace_back("GPUs");
    gaps.emplace_back("reductions");
    return fmt::format("not covered: {}.", list_of(gaps));
}

void add_port_counters(RunRecord& record, const Background& background) {
    std::set<std::string> named;
    for (Finding& finding : record.findings) {
        const auto changes = background.port_changes.find(finding.host);
        if (changes == background.port_changes.end()) continue;
        finding.text += fmt::format(" Over the run, its {}.", describe(changes->second));
        named.insert(finding.host);
    }
    std::vector<std::string> others;
    for (const auto& [host, changes] : background.port_changes) {
        record.facts.push_back({host, counters_key, describe(changes)});
        if (any_has_risen(changes) && !named.contains(host)) others.push_back(host);
    }
    if (others.empty()) return;
    record.facts.push_back(
        {"", fabric_note_key,
         fmt::format("port error counters rose on {}, which no finding blames. The fact {} has them.", list_of(others),
                     counters_key)});
}

void add_transport(RunRecord& record, const std::vector<RankTransport>& transports) {
    std::ranges::move(transport_facts(transports), std::back_inserter(record.facts));
    const std::vector<Finding> untested = judge_untested_fabric(transports);
    record.findings.insert(record.findings.end(), untested.begin(), untested.end());
    if (std::string warning = sockets_warning(transports); untested.empty() && !warning.empty())
        record.facts.push_back({"", fabric_note_key, std::move(warning)});
}

}  // namespace

RunRecord sum_up_search(const locate::Search& search, const Background& background, bool is_over) {
    const locate::Diagnosis diagnosis = search.diagnose();
    RunRecord record;
    for (const locate::Fault& fault : diagnosis.faults)
        record.findings.push_back(explain(fault, {search.fabric(), search.trials(), background.ranks}));
    std::vector<RankTransport> transports;
    transports.reserve(background.transports.size());
    for (const auto& [rank, transport] : background.transports) transports.push_back(transport);
    set_standings(record, standings_of(diagnosis, background, transports));

    const auto note = [&](std::string text) { record.facts.push_back({"", fabric_note_key, std::move(text)}); };
    note(is_over ? what_was_not_covered(search, background)
                 : "the search did not finish, so no host is good, and there may be more faults.");
    if (diagnosis.dips > 0) {
        note(fmt::format("{} between sound parts did not recur, and {} put down to noise.",
                         count_of(diagnosis.dips, "slow measurement"), diagnosis.dips == 1 ? "was" : "were"));
    }
    add_port_counters(record, background);
    add_transport(record, transports);
    return record;
}

void replace_summing_up(RunRecord& record, const RunRecord& earlier, const RunRecord& latest) {
    std::set<std::string_view> texts;
    std::set<std::string_view> keys;
    for (const Finding& finding : earlier.findings) texts.insert(finding.text);
    for (const Fact& fact : earlier.facts) keys.insert(fact.key);
    std::erase_if(record.findings, [&](const Finding& finding) { return texts.contains(finding.text); });
    std::erase_if(record.facts, [&](const Fact& fact) { return keys.contains(fact.key); });
    record.findings.insert(record.findings.end(), latest.findings.begin(), latest.findings.end());
    record.facts.insert(record.facts.end(), latest.facts.begin(), latest.facts.end());
}

std::vector<Fact> node_name_facts(const std::vector<HostCard>& cards) {
    // A name that several hosts give was forwarded to them, and is at most one's own.
    std::map<std::string_view, int> claims;
    for (const HostCard& card : cards) ++claims[card.node];
    std::vector<Fact> facts;
    for (const HostCard& card : cards) {
        if (!card.node.empty() && card.node != card.host && claims[card.node] == 1)
            facts.push_back({card.host, node_name_key, card.node});
    }
    return facts;
}

std::map<std::string, std::string> node_names_in(const RunRecord& record) {
    std::map<std::string, std::string> names;
    for (const Fact& fact : record.facts) {
        if (fact.key == node_name_key) names[fact.host] = fact.value;
    }
    return names;
}

void settle_standings(RunRecord& record, const std::vector<Finding>& last_findings) {
    std::vector<HostStanding> standings = standings_in(record);
    for (const Finding& finding : last_findings) {
        if (finding.kind != Verdict::hung || finding.host.empty()) continue;
        std::erase_if(standings, [&](const HostStanding& old) { return old.host == finding.host && old.is_good; });
        if (std::ranges::count(standings, finding.host, &HostStanding::host) == 0)
            standings.push_back({finding.host, "", false, "lost"});
    }
    std::map<std::string, std::string> names = node_names_in(record);
    for (HostStanding& standing : standings) standing.node = names[standing.host];
    set_standings(record, standings);
}

}  // namespace rollcall::experiments
