#pragma once

#include <filesystem>

#include "backends/device.hpp"

namespace rollcall {

/// What this process's host has, or its control groups allow if that is less: past either, the kernel kills a process
/// rather than refusing it memory. `root` is where /proc and /sys are.
Memory host_memory(const std::filesystem::path& root = "/");

}  // namespace rollcall
