#pragma once

#include <functional>

#include "control/control_plane.hpp"
#include "core/records.hpp"

namespace rollcall {

/// The attempts are limited, because a scheduler that time-slices the hosts may suspend a long loop every time.
constexpr int max_timing_attempts = 5;

/// Whether `condition` is true in any process. Every process must call it.
bool any_process(ControlPlane& control, bool condition);

/// Calls `time_batch`, and repeats it if any process was suspended meanwhile, because the times would include the
/// suspension. Returns false if every attempt was suspended. Every process must call it.
bool time_without_suspension(ControlPlane& control, const std::function<void()>& time_batch);

/// The same for one process, where `must_repeat` decides from whether this process was suspended in the attempt.
bool time_without_suspension(const std::function<void()>& time_batch,
                             const std::function<bool(bool was_suspended)>& must_repeat);

/// The INCOMPLETE finding for the time of `what`, after `time_without_suspension` has returned false.
Finding suspended_too_often(std::string_view what);

}  // namespace rollcall
