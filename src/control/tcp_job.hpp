#pragma once

#include <memory>

#include "control/job.hpp"
#include "control/side_channel.hpp"

namespace rollcall {

/// A job over the side channel's tree, for processes that MPI cannot join.
std::unique_ptr<Job> make_tcp_job(SideChannel& channel);

}  // namespace rollcall
