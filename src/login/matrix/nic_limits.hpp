#pragma once

#include "login/matrix/placement.hpp"

namespace rollcall::matrix {

/// The highest busbw that any algorithm can reach, even with in-network reduction, when each of `nodes` hosts sends and
/// receives `host_rate`, in GB/s. Empty on one host, and where the traffic is not known.
std::optional<double> busbw_ceiling(std::string_view test, int nodes, int ranks_per_node, double host_rate);

/// A sentence for each limit that is more than the RDMA ports in a preflight's record can carry.
std::vector<std::string> nic_warnings(const Matrix& matrix, const Cluster& cluster, const Survey& survey,
                                      const RunRecord& preflight);

}  // namespace rollcall::matrix
