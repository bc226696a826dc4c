#pragma once

#include "nccl/communicator.hpp"

namespace fake_gpu {

/// One rank's call of ncclCommSplit.
struct Split {
    std::shared_ptr<Communicator> parent;
    int color;
    int key;
    CreationSite site;
    ncclComm_t* handle;  ///< written only at the group's end, as NCCL does
};

/// Blocks until all the parent's ranks have come. Gives a connected communicator, or null for NCCL_SPLIT_NOCOLOR.
std::shared_ptr<Communicator> carry_out(const Split& split);

}  // namespace fake_gpu
