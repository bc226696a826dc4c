#pragma once

#include <span>

#include "nccl_log/nccl_process.hpp"

namespace rollcall {

/// Sets each `rank` to its rank in the job, and returns the job's size. `claims` has an entry for each rank.
///
/// NCCL logs only ranks within communicators, so the job is taken to be the largest one. PyTorch makes a communicator
/// only when it is first used, and may never make that of all ranks. If the largest one does not hold every GPU once,
/// the ranks stay -1 and the size is 0.
int number_ranks(std::span<NcclRank> ranks, std::span<const RankClaims> claims);

}  // namespace rollcall
