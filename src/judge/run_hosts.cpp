#include "judge/run_hosts.hpp"

#include "core/fabric_record.hpp"
#include "core/node_names.hpp"

namespace rollcall {

RunHosts::RunHosts(const RunRecord& record) {
    for (const Rank& rank : record.ranks) add(rank.host).ranks.push_back(&rank);
    for (const Fact& fact : record.facts) {
        if (fact.host.empty()) continue;
        if (fact.key == listed_name_key) add(fact.host).node = fact.value;
        if (is_search_result(fact)) add(fact.host);
        if (fact.key != slurm_node_key) continue;
        if (RunHost& host = add(fact.host); host.node == host.name) host.node = fact.value;
    }
    for (const RunHost& host : hosts_) indexes_.try_emplace(host.node, index_of(host));
    for (const Finding& finding : record.findings) {
        if (!finding.host.empty()) add(finding.host);
    }
}

const RunHost* RunHosts::find(std::string_view name) const {
    const auto found = indexes_.find(name);
    return found == indexes_.end() ? nullptr : &hosts_[found->second];
}

RunHost& RunHosts::add(std::string_view name) {
    const auto [entry, is_new] = indexes_.try_emplace(name, hosts_.size());
    if (is_new) hosts_.push_back({name, name, {}});
    return hosts_[entry->second];
}

}  // namespace rollcall
