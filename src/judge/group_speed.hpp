#pragma once

#include "core/records.hpp"

// A collective ends only when its slowest rank finishes, so the speed of that rank is the speed of its group.

namespace rollcall {

struct Speed {
    double time_us = 0;
    double busbw = 0;  ///< GB/s
};

/// `printed` is the speed for the time that `-a` chose. It is returned unchanged if `slowest_us` is 0, which means
/// unknown.
Speed speed_of_slowest(const Speed& printed, double slowest_us);

/// The speed of the slowest rank of the whole job.
Speed speed_of_slowest(const Row& row);

/// The speed of the slowest rank of one group of a split job. `own` is that group's entry in `row.groups`.
Speed speed_of_slowest(const Row& row, const GroupRow& own, const Group& group);

struct GroupOnHosts : Group {
    std::vector<std::string> hosts;  ///< sorted
};

/// In the order of `groups_of`, which is that of `Row::groups`.
std::vector<GroupOnHosts> groups_on_hosts(const std::vector<Rank>& ranks);

/// `group 1 (ranks 8-15 on node02)`.
std::string describe(const GroupOnHosts& group);

/// Sorted, and without duplicates.
std::vector<std::string> hosts_of_groups(const std::vector<const GroupOnHosts*>& groups);

/// `groups 0,2-3 (on node01, node03 and node04)`. A single group is described as above.
std::string describe(const std::vector<const GroupOnHosts*>& groups);

/// A sentence for the end of a finding about `row`, with a space before it. Empty if its algorithm is not known.
std::string choice_remark(const Row& row);

}  // namespace rollcall
