#pragma once

#include <set>

#include "judge/group_speed.hpp"

// Compares the groups of hosts that ran a collective side by side (`--group-hosts`), so that a slow one needs no limit.

namespace rollcall {

constexpr double group_tolerance_on_gpus = 0.15;

/// It is larger in host memory, where the CPUs move the data and other work on them changes the rates.
double default_group_tolerance(const std::vector<Rank>& ranks);

/// One group at the largest size. Its peers are the groups with as many hosts, and with the same GPU models at the same
/// places on them.
struct GroupComparison {
    GroupOnHosts group;
    double busbw = 0;           ///< its best, in the type, op, root and placement in which it is furthest behind
    double peers_busbw = 0;     ///< 0 if it was not compared
    const Row* row = nullptr;   ///< one of that type, op, root and placement
    bool is_ever_slow = false;  ///< in some type, op, root or placement, so that it is worth measuring again
    bool is_slow = false;       ///< in most of them
    bool is_outlier = false;    ///< it is slow, and most groups of its kind are not
};

/// In the order of `groups_of`. `tolerance` is the fraction of its peers' busbw that a healthy group may lack.
std::vector<GroupComparison> compare_host_groups(const std::vector<Row>& rows, const std::vector<Rank>& ranks,
                                                 double tolerance = group_tolerance_on_gpus);

/// One SLOW finding for each slow group, the slowest first. Only an outlier of one host blames that host, and only if
/// `may_blame`.
std::vector<Finding> slow_group_findings(const std::vector<GroupComparison>& groups, bool may_blame);

/// Lists the groups that are slow or miss a limit, for a run in which they account for every SLOW finding. Empty if
/// there are none.
std::vector<Fact> slow_group_facts(const RunRecord& record, const std::vector<GroupComparison>& groups);

/// The hosts of the groups that those facts list.
std::set<std::string> hosts_in_slow_groups(const RunRecord& record);

/// Names the groups of several ranks that have no peers. Empty if there are none.
std::string peerless_groups_note(const std::vector<GroupComparison>& groups);

}  // namespace rollcall
