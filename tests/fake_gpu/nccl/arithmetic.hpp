#pragma once

#include "nccl/call.hpp"

// The three stages of a reduction. Each rounds or wraps to the element type, and wants its buffers aligned for it.
namespace fake_gpu {

/// Scales one rank's contribution, for mulsum and for the average of floats.
void prepare(const Call& call, int ranks, std::span<std::byte> values);

void combine(const Signature& signature, std::span<std::byte> partial, const std::byte* next);

/// Divides the sum, for the average of integers.
void conclude(const Signature& signature, int ranks, std::span<std::byte> values);

}  // namespace fake_gpu
