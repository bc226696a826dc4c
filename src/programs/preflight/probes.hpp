#pragma once

#include <filesystem>

#include "programs/preflight/host_state.hpp"

// These only read, and judge nothing. `root` is where /sys, /proc and /dev are.

namespace rollcall::preflight {

/// `device` is its folder in sysfs, or a link to that.
PciLink read_pci_link(const std::filesystem::path& device);

/// All but `interfaces` and `expects_gpus`.
System read_system(const std::filesystem::path& root);

/// Of this process.
Limits read_limits(const std::filesystem::path& root);

/// Those that NCCL would consider.
std::vector<std::string> running_interfaces();

/// The files that NCCL would load, as `net_plugin` and `tuner_plugin`, and each one's `_crc32`. It loads them
/// to find out.
Environment find_plugins(const Environment& nccl_settings);

/// Fills in what NVML knows of each GPU, or why it does not. It may block for ever on a wedged GPU.
void read_nvml(std::vector<GpuState>& gpus);

}  // namespace rollcall::preflight
