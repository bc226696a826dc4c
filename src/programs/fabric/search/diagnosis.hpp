#pragma once

#include "programs/fabric/search/search.hpp"

namespace rollcall::search {

/// Whether the fault lies in one host for certain, which is then to be drained.
bool blames_one_host(const Fault& fault);

/// Merges each node's like faults, drops those that others explain, and sorts the hosts.
Diagnosis make_diagnosis(const Fabric& fabric, std::vector<Fault> faults, std::span<const Trial> trials);

/// By host and rail: whether some fault touches it, or a switch above it. Lacking peers, being an end of a
/// faulty link, or missing the limit with others counts only if `is_strict`.
std::vector<std::vector<bool>> suspect_ports(const Fabric& fabric, std::span<const Fault> faults, bool is_strict);

}  // namespace rollcall::search
