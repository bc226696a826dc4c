#include "programs/fabric/host_statuses.hpp"

#include <algorithm>
#include <set>

#include "core/gpu_events.hpp"
#include "core/node_names.hpp"
#include "programs/fabric/search/diagnosis.hpp"
#include "programs/fabric/search/fault_summary.hpp"

namespace rollcall::fabric {
namespace {

/// By host, from the first fault that blames it.
std::map<int, std::string> reasons_of(const Diagnoses& diagnoses, const HostEvidence& evidence) {
    std::map<int, std::string> reasons;
    const search::SearchContext context{diagnoses.group_context.fabric, {}, evidence.ranks};
    for (const search::Fault& fault : diagnoses.pairs.faults) {
        const int host = fault.ports.empty() ? 0 : fault.ports[0].node;
        if (search::blames_one_host(fault)) reasons.try_emplace(host, search::reason_for(fault, context));
    }
    for (const search::GroupFault& fault : diagnoses.groups.faults) {
        if (search::blames_one_host(fault))
            reasons.try_emplace(fault.ports.at(0).node, search::reason_for(fault, diagnoses.group_context));
    }
    return reasons;
}

}  // namespace

std::vector<HostStatus> host_statuses_of(const Diagnoses& diagnoses, const HostEvidence& evidence,
                                         const std::vector<std::string>& suspects) {
    std::map<int, std::string> reasons = reasons_of(diagnoses, evidence);
    std::vector<HostStatus> statuses;
    statuses.reserve(evidence.ranks.size() + evidence.broken_hosts.size());
    for (const std::string& host : evidence.broken_hosts) statuses.push_back({host, "", false, "GPUs unusable"});
    for (const int host : diagnoses.groups.bad_hosts)
        statuses.push_back({evidence.ranks[host][0].host, "", false, reasons[host]});
    std::set<std::string> not_good(evidence.suspect_hosts.begin(), evidence.suspect_hosts.end());
    not_good.insert(suspects.begin(), suspects.end());
    for (const int host : diagnoses.groups.good_hosts) {
        const std::string& name = evidence.ranks[host][0].host;
        if (!not_good.contains(name)) statuses.push_back({name, "", true});
    }
    return statuses;
}

std::vector<Fact> node_name_facts(const std::vector<HostIdentity>& identities) {
    // If several hosts give the same name, the launcher has forwarded it, and it cannot be trusted.
    std::map<std::string_view, int> hosts_per_name;
    for (const HostIdentity& identity : identities) ++hosts_per_name[identity.node];
    std::vector<Fact> facts;
    for (const HostIdentity& identity : identities) {
        if (!identity.node.empty() && identity.node != identity.host && hosts_per_name[identity.node] == 1)
            facts.push_back({identity.host, slurm_node_key, identity.node});
    }
    return facts;
}

std::map<std::string, std::string> node_names_in(const RunRecord& record) {
    std::map<std::string, std::string> names;
    for (const Fact& fact : record.facts) {
        if (fact.key == slurm_node_key) names[fact.host] = fact.value;
    }
    return names;
}

void finalize_host_statuses(RunRecord& record, const std::vector<Finding>& last_findings) {
    std::vector<HostStatus> statuses = host_statuses_in(record);
    const auto mark_not_good = [&](const std::string& host) {
        std::erase_if(statuses, [&](const HostStatus& old) { return old.host == host && old.is_good; });
    };
    const auto mark_bad = [&](const std::string& host, const std::string& reason) {
        mark_not_good(host);
        if (std::ranges::count(statuses, host, &HostStatus::host) == 0) statuses.push_back({host, "", false, reason});
    };
    for (const GpuEvent& event : record.gpu_events) {
        if (event.cause == GpuEvent::hardware) mark_bad(event.host, name_gpu_error(event.code));
        if (event.cause == gpu_link_cause) mark_not_good(event.host);
    }
    for (const Finding& finding : last_findings) {
        if (finding.kind == Verdict::hung && !finding.host.empty()) mark_bad(finding.host, "lost");
    }
    std::map<std::string, std::string> names = node_names_in(record);
    for (HostStatus& status : statuses) status.node = names[status.host];
    set_host_statuses(record, statuses);
}

}  // namespace rollcall::fabric
