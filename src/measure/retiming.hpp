#pragma once

#include <functional>

#include "control/control_plane.hpp"
#include "core/records.hpp"

namespace rollcall {

/// A scheduler that shares the nodes in time slices may suspend a long loop every time.
constexpr int max_timing_attempts = 5;

/// Whether any process says yes. Every process calls it.
bool any_process(ControlPlane& control, bool condition);

/// Calls `time_batch`, and again while any process was suspended during it, since its times then hold the suspension.
/// Returns false if that was so in every attempt. Every process calls it.
bool time_without_suspension(ControlPlane& control, const std::function<void()>& time_batch);

/// INCOMPLETE, for the time of `what` after that has returned false.
Finding suspended_too_often(std::string_view what);

}  // namespace rollcall
