#pragma once

#include <memory>

#include "control/control_plane.hpp"
#include "control/side_channel.hpp"

namespace rollcall {

/// A control plane over the side channel's tree, for processes that MPI cannot connect.
std::unique_ptr<ControlPlane> make_tcp_control_plane(SideChannel& channel);

}  // namespace rollcall
