#pragma once

#include <span>

#include "programs/fabric/search/fault.hpp"

// A host should be drained only for a fault of its own. These functions take the blame off hosts whose fault may lie in
// something that they share.

namespace rollcall::search {

/// With a topology, a rail stays blamed only if it did badly on a path that works well for other hosts. Otherwise its
/// fault becomes `host_or_uplink`.
void reattribute_shared_paths(const Fabric& fabric, std::vector<Fault>& faults, std::span<const Trial> trials);

/// A slow pair of GPUs may be slow by design. Its fault becomes `inconclusive` unless another host measured the same
/// pair.
void reattribute_unique_routes(const Fabric& fabric, std::vector<Fault>& faults, std::span<const Trial> trials);

/// Merges the same failure on every host, or the loss of most hosts, into one `common_cause` fault. Faults that differ
/// only in their rail must already be merged.
void merge_common_causes(const Fabric& fabric, std::vector<Fault>& faults);

}  // namespace rollcall::search
