#pragma once

#include <cstddef>
#include <span>

namespace fake_gpu {

/// The bytes behind a device pointer, which itself faults when the host follows it. Fails unless all of them lie in
/// one allocation of `device`; `role` names the pointer in the message.
std::span<std::byte> device_bytes(const void* pointer, std::size_t bytes, int device, const char* role);

bool overlap(std::span<const std::byte> a, std::span<const std::byte> b);

}  // namespace fake_gpu
