#pragma once

#include "judge/run_hosts.hpp"

// Each function returns one figure for each host, in the order of `RunHosts::all`. HostResult describes the figures.

namespace rollcall {

std::vector<double> compute_against_peers(const RunRecord& record, const RunHosts& hosts);
std::vector<double> network_against_peers(const RunRecord& record, const RunHosts& hosts);

/// The lower of two such figures, of which 0 means that it was not measured.
inline double lower_measured(double one, double other) { return one > 0 && (other <= 0 || one < other) ? one : other; }

}  // namespace rollcall
