#include "programs/replay/judge/causes.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>

namespace rollcall::replay {
namespace {

using SlowGroups = std::vector<const SlowGroup*>;

/// Groups that share a rank, directly or through other slow groups, may have one cause.
std::vector<SlowGroups> connected_groups(const std::vector<SlowGroup>& slow, std::size_t ranks) {
    std::vector<int> parent(ranks);
    std::iota(parent.begin(), parent.end(), 0);
    const auto root_of = [&](int rank) {
        while (parent[rank] != rank) rank = parent[rank] = parent[parent[rank]];
        return rank;
    };
    for (const SlowGroup& group : slow) {
        for (const int rank : group.ranks) parent[root_of(rank)] = root_of(group.ranks.front());
    }
    std::map<int, SlowGroups> by_root;
    for (const SlowGroup& group : slow) by_root[root_of(group.ranks.front())].push_back(&group);
    std::vector<SlowGroups> sets;
    sets.reserve(by_root.size());
    for (auto& [root, groups] : by_root) sets.push_back(std::move(groups));
    return sets;
}

std::set<std::string> hosts_in(const SlowGroup& group, const std::vector<Rank>& ranks) {
    std::set<std::string> hosts;
    for (const int rank : group.ranks) hosts.insert(ranks[rank].host);
    return hosts;
}

std::set<std::string> common_hosts(const SlowGroups& groups, const std::vector<Rank>& ranks) {
    std::set<std::string> common = hosts_in(*groups.front(), ranks);
    for (const SlowGroup* group : groups) {
        const std::set<std::string> own = hosts_in(*group, ranks);
        std::erase_if(common, [&](const std::string& host) { return !own.contains(host); });
    }
    return common;
}

/// Two names for the same ranks are one dimension.
bool has_several_dimensions(const SlowGroups& groups) {
    return std::ranges::any_of(groups, [&](const SlowGroup* group) { return group->ranks != groups.front()->ranks; });
}

/// The outliers alone must single the part out, and it must be in every slow group.
Cause cause_of(const SlowGroups& groups, const std::vector<Rank>& ranks, bool has_several_hosts) {
    SlowGroups outliers;
    std::ranges::copy_if(groups, std::back_inserter(outliers), &SlowGroup::is_outlier);
    if (!has_several_dimensions(outliers)) return {groups};
    const std::vector<int> shared = common_ranks(outliers);
    if (shared.size() == 1 && common_ranks(groups) == shared) return {groups, ranks[shared[0]].host, shared[0]};
    const std::set<std::string> hosts = common_hosts(outliers, ranks);
    if (has_several_hosts && hosts.size() == 1 && common_hosts(groups, ranks) == hosts) return {groups, *hosts.begin()};
    return {groups};
}

}  // namespace

std::vector<int> common_ranks(const std::vector<const SlowGroup*>& groups) {
    std::vector<int> common = groups.front()->ranks;
    for (const SlowGroup* group : groups)
        std::erase_if(common, [&](int rank) { return !std::ranges::binary_search(group->ranks, rank); });
    return common;
}

std::vector<Cause> causes_of(const std::vector<SlowGroup>& slow, const std::vector<Rank>& ranks) {
    const bool has_several_hosts =
        std::ranges::any_of(ranks, [&](const Rank& rank) { return rank.host != ranks.front().host; });
    std::vector<Cause> causes;
    Cause unknown;
    for (const SlowGroups& groups : connected_groups(slow, ranks.size())) {
        Cause cause = cause_of(groups, ranks, has_several_hosts);
        const auto known = std::ranges::find(causes, cause.host, &Cause::host);
        if (cause.host.empty()) {
            std::ranges::copy(groups, std::back_inserter(unknown.groups));
        } else if (known == causes.end()) {
            causes.push_back(std::move(cause));
        } else {
            std::ranges::copy(groups, std::back_inserter(known->groups));
            known->rank = -1;
        }
    }
    if (!unknown.groups.empty()) causes.push_back(std::move(unknown));
    // The groups lie in `slow` in the order of the time that they lost.
    for (Cause& cause : causes) std::ranges::sort(cause.groups);
    return causes;
}

}  // namespace rollcall::replay
