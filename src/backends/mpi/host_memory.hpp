#pragma once

#include <filesystem>

#include "backends/device.hpp"

namespace rollcall {

/// The host's memory, or what this process's cgroups allow if that is less. Beyond either limit the kernel kills the
/// process instead of failing an allocation. `root` is the folder that holds /proc and /sys.
Memory host_memory(const std::filesystem::path& root = "/");

}  // namespace rollcall
