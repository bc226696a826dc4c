#pragma once

#include "kernels/pattern.hpp"

// NCCL's arithmetic in host memory, for the types and ops that MPI lacks.

namespace rollcall::kernels {

/// inout[i] = in[i] op inout[i]. `op` is sum, prod, max or min.
void combine(DataType type, ReduceOp op, const void* in, void* inout, std::uint64_t count);

/// Multiplies `in` by `rank`'s mulsum scalar, into `out`.
void scale_for_mulsum(DataType type, int rank, const void* in, void* out, std::uint64_t count);

/// Turns sums over `ranks` ranks into averages.
void finish_average(DataType type, int ranks, void* sums, std::uint64_t count);

}  // namespace rollcall::kernels
