#pragma once

#include "core/records.hpp"

// A collective is over only when its slowest rank is done, so that rank's speed is the speed of its group.

namespace rollcall {

struct Speed {
    double time_us = 0;
    double busbw = 0;  ///< GB/s
};

/// `printed` is for the time that `-a` chose. It is returned as it is where `slowest_us` is not known, and so is 0.
Speed speed_of_slowest(const Speed& printed, double slowest_us);

/// Of the slowest rank of the whole job.
Speed speed_of_slowest(const Row& row);

/// Of the slowest rank of one group of a split job. `own` is that group's entry in `row.groups`.
Speed speed_of_slowest(const Row& row, const GroupRow& own, const Group& group);

struct GroupOnHosts : Group {
    std::vector<std::string> hosts;  ///< sorted
};

/// In the order of `groups_of`, which is that of `Row::groups`.
std::vector<GroupOnHosts> groups_on_hosts(const std::vector<Rank>& ranks);

/// `group 1 (ranks 8-15 on node02)`.
std::string describe(const GroupOnHosts& group);

}  // namespace rollcall
