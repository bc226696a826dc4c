#pragma once

#include "backends/backend.hpp"
#include "backends/nccl/device.hpp"
#include "backends/nccl/nccl_library.hpp"

namespace rollcall {

/// One of the process's ranks.
struct Member {
    std::unique_ptr<Device> device;
    /// Only `Backend::disconnect` destroys it: after a failure, that could block for ever.
    ncclComm_t comm = nullptr;
};

std::unique_ptr<Operation> prepare_nccl_operation(const NcclLibrary& nccl, std::span<const Member> members,
                                                  const Call& call);

/// The rank to name for a call made for all of `members` at once: -1 when there are several.
inline int sole_rank(std::span<const Member> members) { return members.size() == 1 ? members[0].device->rank() : -1; }

}  // namespace rollcall
