#pragma once

#include "kernels/pattern.hpp"

#ifdef __CUDACC__
#define ROLLCALL_KERNEL __global__
#else
#define ROLLCALL_KERNEL
#endif

// The GPU's kernels, for cudaLaunchKernel. Each takes one plain struct and uses no barrier, shuffle or shared memory,
// so that the same source also runs, a thread at a time, on a CPU.

namespace rollcall::kernels {

struct FillArgs {
    Pattern pattern;
    Region region;
    FillMode fill_mode;
};

struct VerifyArgs {
    Pattern pattern;
    Region region;
    std::uint64_t first_index;  ///< what `mismatch_count` calls the region's first element
    MismatchCount* mismatch_count;
};

ROLLCALL_KERNEL void fill_kernel(FillArgs args);
ROLLCALL_KERNEL void verify_kernel(VerifyArgs args);

constexpr unsigned threads_per_block = 256;

/// A block takes one tile at a time. A tile lies within one chunk, so it needs only one rank's keys.
constexpr std::uint64_t tile_bytes = std::uint64_t{128} << 10;

class Tiling {
public:
    ROLLCALL_HOST_DEVICE Tiling(const Region& region, std::uint64_t element_bytes)
        : chunk_count(region.origin.chunk_count != 0 ? region.origin.chunk_count : region.count),
          tile_count(tile_bytes / element_bytes),
          tiles_per_chunk((chunk_count + tile_count - 1) / tile_count),
          tiles(region.count == 0 ? 0 : region.count / chunk_count * tiles_per_chunk) {}

    std::uint64_t chunk_count;
    std::uint64_t tile_count;
    std::uint64_t tiles_per_chunk;
    std::uint64_t tiles;
};

/// How many blocks to launch either kernel with, for a region that is not empty.
inline unsigned blocks_for(const Region& region, DataType type) {
    return static_cast<unsigned>(min_of<std::uint64_t>(Tiling(region, bytes_of(type)).tiles, 1U << 20));
}

}  // namespace rollcall::kernels
