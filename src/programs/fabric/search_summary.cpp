#include "programs/fabric/search_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "programs/fabric/search/diagnosis.hpp"
#include "programs/fabric/search/explanation.hpp"

namespace rollcall::fabric {
namespace {

constexpr const char* node_name_key = "slurm_node";
constexpr const char* counters_key = "fabric.port_counters";

/// `rail 3 slow`, `GPUs 2-3 hung`.
std::string reason_for(const search::Fault& fault, const std::vector<Rank>& own) {
    if (fault.symptom == search::Symptom::lost) return "lost";
    constexpr std::array symptoms{"", "slow", "under the limit", "flaky", "failed", "hung", "corrupt"};
    std::vector<int> rails;
    rails.reserve(fault.ports.size());
    for (const search::Port& port : fault.ports) rails.push_back(port.rail);
    const bool is_one = rails.size() == 1;
    std::string_view unit = is_one ? "rail" : "rails";
    if (fault.scope == search::Scope::within_host) unit = is_one ? "GPU" : "GPUs";
    if (fault.scope == search::Scope::within_host && own[0].device < 0) unit = is_one ? "process" : "processes";
    return fmt::format("{} {} {}", unit, fold_ranges(rails), symptoms.at(static_cast<int>(fault.symptom)));
}

std::vector<HostStatus> host_statuses_of(const search::Diagnosis& diagnosis, const HostEvidence& evidence,
                                         const std::vector<RankTransport>& transports) {
    std::map<int, std::string> reasons;
    for (const search::Fault& fault : diagnosis.faults) {
        const int host = fault.ports.empty() ? 0 : fault.ports[0].node;
        if (search::blames_one_host(fault)) reasons.try_emplace(host, reason_for(fault, evidence.ranks[host]));
    }
    std::vector<HostStatus> statuses;
    statuses.reserve(evidence.ranks.size() + evidence.broken_hosts.size());
    for (const std::string& host : evidence.broken_hosts) statuses.push_back({host, "", false, "GPUs unusable"});
    for (const int host : diagnosis.bad_hosts)
        statuses.push_back({evidence.ranks[host][0].host, "", false, reasons[host]});
    std::set<std::string> suspects(evidence.suspect_hosts.begin(), evidence.suspect_hosts.end());
    for (const std::string& host : hosts_with_untested_fabric(transports)) suspects.insert(host);
    for (const int host : diagnosis.good_hosts) {
        const std::string& name = evidence.ranks[host][0].host;
        if (!suspects.contains(name)) statuses.push_back({name, "", true});
    }
    return statuses;
}

std::string what_was_not_covered(const search::Search& search, const HostEvidence& evidence) {
    const search::Fabric& fabric = search.fabric();
    std::set<std::pair<int, int>> pairs;
    for (const search::Trial& trial : search.trials()) {
        const auto& [a, b] = trial.experiment;
        if (a.node != b.node && trial.observation.outcome != search::Outcome::not_run)
            pairs.insert(std::minmax(a.node, b.node));
    }
    const std::size_t all_pairs = fabric.hosts.size() * (fabric.hosts.size() - 1) / 2;
    std::vector<std::string> gaps;
    if (pairs.size() < all_pairs) {
        gaps.push_back(fmt::format("{} of the {} pairs of hosts{}", all_pairs - pairs.size(), all_pairs,
                                   evidence.options.all_pairs ? "" : " (use --all-pairs)"));
    }
    if (fabric.switches.empty() && fabric.hosts.size() > 3) gaps.emplace_back("each switch's uplink (use --topology)");
    if (evidence.options.min_busbw == 0)
        gaps.emplace_back("a slowdown that affects all hosts equally (use --min-busbw)");
    const auto has_rails = [](const search::Host& host) { return host.rails > 1; };
    if (fabric.hosts.size() > 1 && std::ranges::any_of(fabric.hosts, has_rails))
        gaps.emplace_back("traffic from one rail to another (use alltoall_test)");
    if (evidence.ranks[0][0].device < 0) gaps.emplace_back("GPUs");
    gaps.emplace_back("reductions (use allreduce_test)");
    return fmt::format("this search does not cover {}.", list_of(gaps));
}

void add_port_counters(RunRecord& record, const HostEvidence& evidence) {
    std::set<std::string> named;
    for (Finding& finding : record.findings) {
        const auto changes = evidence.port_changes.find(finding.host);
        if (changes == evidence.port_changes.end()) continue;
        finding.text += fmt::format(" On that host during the run, {}.", describe(changes->second));
        named.insert(finding.host);
    }
    std::vector<std::string> others;
    for (const auto& [host, changes] : evidence.port_changes) {
        record.facts.push_back({host, counters_key, describe(changes)});
        if (any_has_risen(changes) && !named.contains(host)) others.push_back(host);
    }
    if (others.empty()) return;
    record.facts.push_back({"", fabric_note_key,
                            fmt::format("port error counters rose on {}, although no fault was found there. Check the "
                                        "cables if this happens again. The counts are stored as the fact {}.",
                                        list_of(others), counters_key)});
}

void add_transport(RunRecord& record, const std::vector<RankTransport>& transports) {
    std::ranges::move(transport_facts(transports), std::back_inserter(record.facts));
    const std::vector<Finding> untested = judge_untested_fabric(transports);
    record.findings.insert(record.findings.end(), untested.begin(), untested.end());
    if (std::string warning = sockets_warning(transports); untested.empty() && !warning.empty())
        record.facts.push_back({"", fabric_note_key, std::move(warning)});
}

}  // namespace

RunRecord search_summary(const search::Search& search, const HostEvidence& evidence, bool is_over) {
    const search::Diagnosis diagnosis = search.diagnose();
    RunRecord record;
    for (const search::Fault& fault : diagnosis.faults)
        record.findings.push_back(explain(fault, {search.fabric(), search.trials(), evidence.ranks}));
    std::vector<RankTransport> transports;
    transports.reserve(evidence.transports.size());
    for (const auto& [rank, transport] : evidence.transports) transports.push_back(transport);
    set_host_statuses(record, host_statuses_of(diagnosis, evidence, transports));

    const auto note = [&](std::string text) { record.facts.push_back({"", fabric_note_key, std::move(text)}); };
    note(is_over ? what_was_not_covered(search, evidence)
                 : "the search did not finish, so no host is cleared, and there may be more faults. Run it again.");
    if (diagnosis.transient_slowdowns > 0) {
        note(fmt::format("{} between healthy parts did not repeat, and {} treated as noise.",
                         count_of(diagnosis.transient_slowdowns, "slow measurement"),
                         diagnosis.transient_slowdowns == 1 ? "was" : "were"));
    }
    add_port_counters(record, evidence);
    add_transport(record, transports);
    return record;
}

void replace_search_summary(RunRecord& record, const RunRecord& earlier, const RunRecord& latest) {
    std::set<std::string_view> texts;
    std::set<std::string_view> keys;
    for (const Finding& finding : earlier.findings) texts.insert(finding.text);
    for (const Fact& fact : earlier.facts) keys.insert(fact.key);
    std::erase_if(record.findings, [&](const Finding& finding) { return texts.contains(finding.text); });
    std::erase_if(record.facts, [&](const Fact& fact) { return keys.contains(fact.key); });
    record.findings.insert(record.findings.end(), latest.findings.begin(), latest.findings.end());
    record.facts.insert(record.facts.end(), latest.facts.begin(), latest.facts.end());
}

std::vector<Fact> node_name_facts(const std::vector<HostIdentity>& identities) {
    // If several hosts give the same name, the launcher has forwarded it, and it cannot be trusted.
    std::map<std::string_view, int> hosts_per_name;
    for (const HostIdentity& identity : identities) ++hosts_per_name[identity.node];
    std::vector<Fact> facts;
    for (const HostIdentity& identity : identities) {
        if (!identity.node.empty() && identity.node != identity.host && hosts_per_name[identity.node] == 1)
            facts.push_back({identity.host, node_name_key, identity.node});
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

void finalize_host_statuses(RunRecord& record, const std::vector<Finding>& last_findings) {
    std::vector<HostStatus> statuses = host_statuses_in(record);
    for (const Finding& finding : last_findings) {
        if (finding.kind != Verdict::hung || finding.host.empty()) continue;
        std::erase_if(statuses, [&](const HostStatus& old) { return old.host == finding.host && old.is_good; });
        if (std::ranges::count(statuses, finding.host, &HostStatus::host) == 0)
            statuses.push_back({finding.host, "", false, "lost"});
    }
    std::map<std::string, std::string> names = node_names_in(record);
    for (HostStatus& status : statuses) status.node = names[status.host];
    set_host_statuses(record, statuses);
}

}  // namespace rollcall::fabric
