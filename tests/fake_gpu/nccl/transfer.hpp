#pragma once

#include "nccl/mesh.hpp"

namespace fake_gpu {

/// Carries out one rank's part of a collective, and returns when its output is written.
void run_collective(const Mesh& mesh, const Call& call);

/// Returns when all ranks have come with the same signature.
void run_barrier(const Mesh& mesh, const Signature& signature);

/// Carries out sends and receives all at once. Those of a rank with itself must pair up.
void run_point_to_point(const Mesh& mesh, std::span<const Call> calls);

}  // namespace fake_gpu
