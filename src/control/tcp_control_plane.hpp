#pragma once

#include <memory>

#include "control/control_plane.hpp"
#include "control/side_channel.hpp"

namespace rollcall {

/// A job over the side channel's tree, for processes that MPI cannot join.
std::unique_ptr<ControlPlane> make_tcp_control_plane(SideChannel& channel);

}  // namespace rollcall
