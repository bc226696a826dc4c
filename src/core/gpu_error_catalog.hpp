#pragma once

#include "core/parts.hpp"

namespace rollcall {

/// An event with the code, its meaning and its cause. Defined by the folder under `src/vendors` that the build has
/// chosen.
GpuEvent event_for_gpu_error(int code);

}  // namespace rollcall
