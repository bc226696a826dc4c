#pragma once

#include "ranks/assignment.hpp"

namespace rollcall {

/// The hosts that get no ranks, since their GPUs cannot be used.
struct ExcludedHosts {
    std::vector<Finding> findings;
    /// Empty if half or more of the hosts are excluded, because the fault is then more likely in the launch.
    std::vector<std::string> broken_hosts;
};

/// Like `assign_gpus`, but leaves out each host that has a broken driver or too few GPUs for its processes. Both
/// results are empty if no host is left, or if an error does not belong to one host.
std::pair<RankAssignment, ExcludedHosts> assign_to_working_hosts(const std::vector<ProcessInfo>& processes,
                                                                 const AssignmentOptions& options);

}  // namespace rollcall
