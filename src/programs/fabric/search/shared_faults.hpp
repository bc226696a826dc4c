#pragma once

#include <span>

#include "programs/fabric/search/fault.hpp"

// A host is drained only for what is its own. These take the blame off those that merely share a fault.

namespace rollcall::search {

/// With a topology, a rail stays blamed only if it did badly on a path that serves others well.
void reattribute_shared_paths(const Fabric& fabric, std::vector<Fault>& faults, std::span<const Trial> trials);

/// A slow pair of GPUs may be how the host is built, unless another host measured the same pair.
void reattribute_unique_routes(const Fabric& fabric, std::vector<Fault>& faults, std::span<const Trial> trials);

/// The same failure in every host, or the loss of most, becomes one common cause. Each node's like faults are merged
/// already.
void merge_common_causes(const Fabric& fabric, std::vector<Fault>& faults);

}  // namespace rollcall::search
