#include "judge/group_speed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/algorithm_names.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"

namespace rollcall {

Speed speed_of_slowest(const Speed& printed, double slowest_us) {
    const bool is_slower = slowest_us > 0 && slowest_us > printed.time_us;
    return is_slower ? Speed{slowest_us, printed.busbw * printed.time_us / slowest_us} : printed;
}

Speed speed_of_slowest(const Row& row) { return speed_of_slowest({row.time_us, row.busbw}, row.time_max_us); }

Speed speed_of_slowest(const Row& row, const GroupRow& own, const Group& group) {
    double slowest_us = 0;
    for (const int rank : group.ranks) {
        if (rank >= 0 && rank < std::ssize(row.rank_times_us))
            slowest_us = std::max(slowest_us, row.rank_times_us[rank]);
    }
    return speed_of_slowest({own.time_us, own.busbw}, slowest_us);
}

std::vector<GroupOnHosts> groups_on_hosts(const std::vector<Rank>& ranks) {
    std::map<int, std::set<std::string>> hosts_in;
    for (const Rank& rank : ranks) hosts_in[rank.group].insert(rank.host);
    std::vector<GroupOnHosts> groups;
    groups.reserve(hosts_in.size());
    for (const Group& group : groups_of(ranks)) {
        const std::set<std::string>& hosts = hosts_in[group.number];
        groups.push_back({group, {hosts.begin(), hosts.end()}});
    }
    return groups;
}

std::string describe(const GroupOnHosts& group) {
    return fmt::format("group {} ({} {} on {})", group.number, group.ranks.size() == 1 ? "rank" : "ranks",
                       fold_ranges(group.ranks), name_hosts(group.hosts));
}

std::vector<std::string> hosts_of_groups(const std::vector<const GroupOnHosts*>& groups) {
    std::set<std::string> hosts;
    for (const GroupOnHosts* group : groups) hosts.insert(group->hosts.begin(), group->hosts.end());
    return {hosts.begin(), hosts.end()};
}

std::string describe(const std::vector<const GroupOnHosts*>& groups) {
    if (groups.size() == 1) return describe(*groups.front());
    std::vector<int> numbers(groups.size());
    std::ranges::transform(groups, numbers.begin(), &Group::number);
    return fmt::format("groups {} (on {})", fold_ranges(numbers), name_hosts(hosts_of_groups(groups)));
}

std::string choice_remark(const Row& row) {
    return row.choice.is_known() ? " NCCL used " + describe(row.choice) + "." : "";
}

}  // namespace rollcall
