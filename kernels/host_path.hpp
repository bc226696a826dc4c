#pragma once

#include <cstddef>
#include <span>

#include "kernels/pattern.hpp"

// The host's loops are compiled once for each instruction set, and the best that the processor has is chosen at run
// time. Only tests and benchmarks name a path.

namespace rollcall::kernels {

/// A pass over whole words of one rank and block.
struct HostPass {
    enum class Action : std::uint8_t {
        store,
        stream,  ///< stores around the caches, at an address that is a multiple of `vector_block_bytes`
        compare,
    };
    static constexpr std::uint64_t vector_block_bytes = 64;

    Action action;
    FillMode fill_mode;
    std::int32_t rank;
    std::uint64_t block;
    std::uint32_t first_word;
    std::byte* data;
    std::uint64_t bytes;  ///< a multiple of `vector_block_bytes`
};

struct HostPath {
    const char* name;
    /// Returns whether a comparison found a difference.
    bool (*run)(const Pattern& pattern, const HostPass& pass);
    void (*combine)(DataType type, ReduceOp op, const void* in, void* inout, std::uint64_t count);
    /// `factor` is a value of the type, or -1.
    void (*multiply)(DataType type, double factor, const void* in, void* out, std::uint64_t count);
};

extern const HostPath portable_path;
#ifdef __x86_64__
extern const HostPath avx2_path;
/// The AVX-512 path has only this function of its own, and uses the AVX2 path's reductions.
bool run_with_avx512(const Pattern& pattern, const HostPass& pass);
#endif

/// The paths that this processor can run, the fastest first.
std::span<const HostPath> host_paths();

/// From this size, a region would not stay in the caches until it is read, so `fill` does not fetch it into them.
constexpr std::uint64_t streaming_bytes = std::uint64_t{8} << 20;

void fill(const HostPath& path, const Pattern& pattern, const Region& region, FillMode fill_mode);
void verify(const HostPath& path, const Pattern& pattern, const Region& region, std::uint64_t first_index,
            MismatchCount& mismatch_count);

}  // namespace rollcall::kernels
