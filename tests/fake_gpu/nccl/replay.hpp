#pragma once

#include "nccl/communicator.hpp"

namespace fake_gpu {

/// Adds one group's jobs to a graph, each launch of which will run them anew.
void capture_jobs(const std::shared_ptr<Recording>& recording, const std::shared_ptr<Communicator>& communicator,
                  const std::vector<QueuedCall>& queued_calls);

}  // namespace fake_gpu
