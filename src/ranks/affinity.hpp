#pragma once

#include <filesystem>

#include "ranks/process_info.hpp"

namespace rollcall {

/// The CPUs that the calling thread may run on; empty when that cannot be told.
CpuMask allowed_cpus();

/// Binds the calling thread, and so the threads that it starts later, to those of its allowed CPUs that are near the
/// GPUs, and makes it prefer their memory. Never fails. Returns what it did, such as `CPUs 0-15, NUMA node 0`, or
/// `not bound: ` and why. `root` is where /sys is.
std::string bind_near_gpus(const std::vector<Rank>& own_ranks, const std::filesystem::path& root = "/");

}  // namespace rollcall
