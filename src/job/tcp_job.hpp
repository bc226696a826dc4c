#pragma once

#include <memory>

#include "job/job.hpp"
#include "job/side_channel.hpp"

namespace rollcall {

/// A job over the side channel's tree, for processes that MPI cannot join.
std::unique_ptr<Job> make_tcp_job(SideChannel& channel);

}  // namespace rollcall
