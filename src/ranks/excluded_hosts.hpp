#pragma once

#include "ranks/assignment.hpp"

namespace rollcall {

/// The hosts that get no ranks, since their GPUs cannot be used.
struct ExcludedHosts {
    std::vector<Finding> findings;
    /// Empty when they are half of the hosts or more, which points to the way that the job was started.
    std::vector<std::string> broken_hosts;
};

/// As `assign_gpus`, but a host whose driver is broken, or that has too few GPUs for its tasks, does not keep the
/// others from their ranks. Both results are empty when no host is left, or the fault is no one host's.
std::pair<RankAssignment, ExcludedHosts> assign_to_working_hosts(const std::vector<ProcessInfo>& processes,
                                                                 const AssignmentOptions& options);

}  // namespace rollcall
