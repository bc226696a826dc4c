#include "kernels/data.hpp"
#include "kernels/device.hpp"

#ifdef __CUDACC__
#define ROLLCALL_DEVICE __device__ __forceinline__
#define ROLLCALL_UNROLL _Pragma("unroll")
#define ROLLCALL_NO_UNROLL _Pragma("unroll 1")
#else
#define ROLLCALL_DEVICE inline
#define ROLLCALL_UNROLL
#define ROLLCALL_NO_UNROLL
#endif

namespace rollcall::kernels {
namespace {

/// Sixteen bytes, the most that a thread moves in one access.
struct alignas(16) Pack {
    std::uint64_t low = 0;
    std::uint64_t high = 0;

    template <class Bits>
    ROLLCALL_DEVICE Bits get(unsigned index) const {
        const unsigned bit = 8 * sizeof(Bits) * index;
        return Bits((bit < 64 ? low : high) >> bit % 64);
    }

    template <class Bits>
    ROLLCALL_DEVICE void add(unsigned index, Bits value) {
        const unsigned bit = 8 * sizeof(Bits) * index;
        (bit < 64 ? low : high) |= std::uint64_t{value} << bit % 64;
    }
};

/// Where a pack belongs.
template <class Bits>
struct Slot {
    Bits* data;
    std::uint64_t index;  ///< of its first element, in the region
    unsigned count;       ///< of elements: fewer than a pack holds at the end of a chunk

    ROLLCALL_DEVICE bool takes_one_access() const {
        return count * sizeof(Bits) == sizeof(Pack) && reinterpret_cast<std::uintptr_t>(data) % sizeof(Pack) == 0;
    }
};

/// Calls `visit` with each slot of the region that falls to this thread, and the pack that belongs there.
template <class Visit>
ROLLCALL_DEVICE void for_each_pack(const Pattern& pattern, const Region& region, const Visit& visit) {
    std::uint64_t element_bytes = 1;
    with_format(pattern.type, [&](auto format) { element_bytes = decltype(format)::width / 8; });
    const Tiling tiling(region, element_bytes);

    for (std::uint64_t tile = blockIdx.x; tile < tiling.tiles; tile += gridDim.x) {
        const std::uint64_t chunk = tile / tiling.tiles_per_chunk;
        const std::uint64_t in_chunk = tile % tiling.tiles_per_chunk * tiling.tile_count;
        const std::uint64_t index = chunk * tiling.chunk_count + in_chunk;
        const std::uint64_t position = region.origin.position + in_chunk;
        const auto count = static_cast<unsigned>(lesser(tiling.tile_count, tiling.chunk_count - in_chunk));
        if (threadIdx.x * sizeof(Pack) >= count * element_bytes) continue;

        with_elements(pattern, region.origin.rank + static_cast<std::int32_t>(chunk), [&](const auto& element) {
            using Bits = decltype(element(0));
            constexpr unsigned per_pack = sizeof(Pack) / sizeof(Bits);
            ROLLCALL_NO_UNROLL
            for (unsigned at = threadIdx.x * per_pack; at < count; at += blockDim.x * per_pack) {
                Pack pack;
                ROLLCALL_UNROLL
                for (unsigned i = 0; i < per_pack; ++i) pack.add(i, element(position + at + i));
                visit(
                    Slot<Bits>{static_cast<Bits*>(region.data) + index + at, index + at, lesser(per_pack, count - at)},
                    pack);
            }
        });
    }
}

template <class Bits>
ROLLCALL_DEVICE void store(const Slot<Bits>& slot, const Pack& pack) {
    if (slot.takes_one_access()) {
        *reinterpret_cast<Pack*>(slot.data) = pack;
        return;
    }
    ROLLCALL_NO_UNROLL
    for (unsigned i = 0; i < slot.count; ++i) slot.data[i] = pack.get<Bits>(i);
}

template <class Bits>
ROLLCALL_DEVICE void compare(const Slot<Bits>& slot, const Pack& expected, Tally& tally) {
    if (slot.takes_one_access()) {
        const Pack actual = *reinterpret_cast<const Pack*>(slot.data);
        if (((actual.low ^ expected.low) | (actual.high ^ expected.high)) == 0) return;
    }
    ROLLCALL_NO_UNROLL
    for (unsigned i = 0; i < slot.count; ++i) {
        if (slot.data[i] == expected.get<Bits>(i)) continue;
        ++tally.wrong;
        tally.first = lesser<unsigned long long>(tally.first, slot.index + i);
        if (slot.index + i > tally.last) tally.last = slot.index + i;
    }
}

}  // namespace

ROLLCALL_KERNEL void fill_kernel(FillArgs args) {
    const std::uint64_t flip = args.ink == Ink::poison ? ~std::uint64_t{0} : 0;
    for_each_pack(args.pattern, args.region, [&](const auto& slot, const Pack& pack) {
        store(slot, Pack{pack.low ^ flip, pack.high ^ flip});
    });
}

ROLLCALL_KERNEL void verify_kernel(VerifyArgs args) {
    Tally mine;
    for_each_pack(args.pattern, args.region, [&](const auto& slot, const Pack& pack) { compare(slot, pack, mine); });
    if (mine.wrong == 0) return;
    atomicAdd(&args.tally->wrong, mine.wrong);
    atomicMin(&args.tally->first, args.first_index + mine.first);
    atomicMax(&args.tally->last, args.first_index + mine.last);
}

}  // namespace rollcall::kernels
