#pragma once

#include "backends/backend.hpp"
#include "launch/task.hpp"

namespace rollcall {

/// Fills in the task's GPUs and library versions, or its `gpu_problem`.
void survey_gpus(Task& task);

struct NcclSetup {
    std::vector<Rank> own_ranks;
    int ranks = 0;
    bool shares_gpu = false;  ///< with another process
};

/// GPU memory, CUDA events and NCCL. It waits for no other process until `connect`.
std::unique_ptr<Backend> make_nccl_backend(Job& job, const NcclSetup& setup);

}  // namespace rollcall
