#pragma once

#include <cstdint>
#include <string>

// A `device` is an index among the GPUs that CUDA_VISIBLE_DEVICES shows; a `physical` index counts all of the host's.
namespace fake_gpu {

int current_device();
int physical_index(int device);
std::string host_name();
std::string uuid_text(int device);

/// Ten times the major number plus the minor.
int compute_capability();

std::uint64_t total_memory();

}  // namespace fake_gpu
