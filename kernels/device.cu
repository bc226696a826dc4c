#include "kernels/data.hpp"
#include "kernels/device.hpp"

#ifdef __CUDACC__
#define ROLLCALL_DEVICE __device__ __forceinline__
#define ROLLCALL_RARE __device__ __noinline__
#define ROLLCALL_UNROLL _Pragma("unroll")
#else
#define ROLLCALL_DEVICE inline
#define ROLLCALL_RARE __attribute__((noinline))
#define ROLLCALL_UNROLL
#endif

namespace rollcall::kernels {
namespace {

/// Sixteen bytes, the most that a thread moves in one access.
struct alignas(16) Pack {
    std::uint32_t parts[4];

    ROLLCALL_DEVICE unsigned char byte(unsigned index) const {
        const std::uint32_t part = index < 8 ? (index < 4 ? parts[0] : parts[1]) : (index < 12 ? parts[2] : parts[3]);
        return static_cast<unsigned char>(part >> index % 4 * 8);
    }
};

constexpr unsigned pack_bytes = sizeof(Pack);
constexpr unsigned line_bytes = 128;

/// Elements of one tile and era. Packs lie at offsets from the cache line that it begins in, wherever its elements and
/// words lie, so only a pack at either end can be partly outside.
struct Span {
    unsigned char* line;
    unsigned begin, end;

    ROLLCALL_DEVICE bool holds_pack(unsigned at) const { return at >= begin && at + pack_bytes <= end; }
    ROLLCALL_DEVICE Pack& pack(unsigned at) const { return *reinterpret_cast<Pack*>(line + at); }
};

/// The pack that begins `shift` bits into the word at `angle`.
template <class Source>
ROLLCALL_DEVICE Pack pack_at(const Source& words, std::uint32_t angle, unsigned shift) {
    Pack pack;
    if constexpr (sizeof(typename Source::Word) == 8) {
        ROLLCALL_UNROLL
        for (unsigned i = 0; i < 4; i += 2, angle += Source::step) {
            const std::uint64_t word = words.at(std::uint64_t{angle} << 32 | angle);
            pack.parts[i] = static_cast<std::uint32_t>(word);
            pack.parts[i + 1] = static_cast<std::uint32_t>(word >> 32);
        }
    } else {
        ROLLCALL_UNROLL
        for (unsigned i = 0; i < 4; ++i, angle += Source::step) pack.parts[i] = words.at(angle);
        if (Source::lanes > 1 && shift != 0) {
            const std::uint32_t fifth = words.at(angle);
            ROLLCALL_UNROLL
            for (unsigned i = 0; i < 4; ++i) {
                const std::uint64_t next = i < 3 ? pack.parts[i + 1] : fifth;
                pack.parts[i] = static_cast<std::uint32_t>((next << 32 | pack.parts[i]) >> shift % 32);
            }
        }
    }
    return pack;
}

/// For each span of the block's tiles, has `worker` open it, take each of this thread's packs, and close it.
template <class Worker>
ROLLCALL_DEVICE void for_each_pack(const Pattern& pattern, const Region& region, Worker& worker) {
    const std::uint32_t size = element_bytes_of(pattern.type);
    const Tiling tiling(region, size);
    const unsigned first = threadIdx.x * pack_bytes;
    const unsigned stride = blockDim.x * pack_bytes;

    for (std::uint64_t tile = blockIdx.x; tile < tiling.tiles; tile += gridDim.x) {
        const std::uint64_t chunk = tile / tiling.tiles_per_chunk;
        const std::int32_t rank = region.origin.rank + static_cast<std::int32_t>(chunk);
        std::uint64_t in_chunk = (tile - chunk * tiling.tiles_per_chunk) * tiling.tile_count;
        auto left = static_cast<unsigned>(lesser(tiling.tile_count, tiling.chunk_count - in_chunk)) * size;
        while (left != 0) {
            const Place place(region.origin.position + in_chunk, size);
            const auto bytes = static_cast<unsigned>(lesser<std::uint64_t>(left, place.bytes_left_in_era()));
            auto* const data =
                static_cast<unsigned char*>(region.data) + (chunk * tiling.chunk_count + in_chunk) * size;
            const auto begin = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(data) % line_bytes);
            const Span span{data - begin, begin, begin + bytes};
            left -= bytes;
            in_chunk += bytes / size;
            if (first >= span.end) continue;

            worker.open(span, first);
            with_words(pattern, rank, place.era, [&]<class Source>(const Source& words) {
                constexpr unsigned word_bytes = sizeof(typename Source::Word);
                const unsigned offset = line_bytes + first + place.byte - begin;
                std::uint32_t angle = words.noise.angle_of(place.word + offset / word_bytes - line_bytes / word_bytes);
                ROLLCALL_NO_UNROLL
                for (unsigned at = first; at < span.end; at += stride, angle += stride / word_bytes * Source::step) {
                    worker.take(span, at, stride, [&] { return pack_at(words, angle, offset % word_bytes * 8); });
                }
            });
            worker.close(span);
        }
    }
}

ROLLCALL_RARE void store_part(Span span, unsigned at, Pack pack) {
    ROLLCALL_NO_UNROLL
    for (unsigned i = greater(at, span.begin); i < lesser(at + pack_bytes, span.end); ++i) {
        span.line[i] = pack.byte(i - at);
    }
}

struct Filler {
    std::uint32_t flip;

    ROLLCALL_DEVICE void open(const Span& /*span*/, unsigned /*at*/) const {}
    ROLLCALL_DEVICE void close(const Span& /*span*/) const {}

    template <class Make>
    ROLLCALL_DEVICE void take(const Span& span, unsigned at, unsigned /*stride*/, const Make& make) const {
        Pack pack = make();
        ROLLCALL_UNROLL
        for (std::uint32_t& part : pack.parts) part ^= flip;
        if (!span.holds_pack(at)) return store_part(span, at, pack);
        span.pack(at) = pack;
    }
};

/// A thread's wrong elements in one span, by their offsets.
struct Misses {
    unsigned count = 0;
    unsigned first = 0;
    unsigned last = 0;
};

ROLLCALL_RARE Misses with_misses(Misses misses, Span span, unsigned at, Pack expected, unsigned size) {
    ROLLCALL_NO_UNROLL
    for (unsigned i = greater(at, span.begin); i < lesser(at + pack_bytes, span.end); ++i) {
        const unsigned element = i & ~(size - 1);
        if (span.line[i] == expected.byte(i - at) || (misses.count != 0 && misses.last == element)) continue;
        if (misses.count++ == 0) misses.first = element;
        misses.last = element;
    }
    return misses;
}

struct Verifier {
    const VerifyArgs& args;
    unsigned size;
    Misses misses;
    Pack ahead;  ///< loaded a turn early, since one load a thread does not keep the memory busy

    ROLLCALL_DEVICE void open(const Span& span, unsigned at) {
        misses = {};
        if (span.holds_pack(at)) ahead = span.pack(at);
    }

    template <class Make>
    ROLLCALL_DEVICE void take(const Span& span, unsigned at, unsigned stride, const Make& make) {
        const Pack actual = ahead;
        if (span.holds_pack(at + stride)) ahead = span.pack(at + stride);
        const Pack expected = make();
        std::uint32_t difference = 0;
        ROLLCALL_UNROLL
        for (unsigned i = 0; i < 4; ++i) difference |= actual.parts[i] ^ expected.parts[i];
        if (difference != 0 || !span.holds_pack(at)) misses = with_misses(misses, span, at, expected, size);
    }

    ROLLCALL_DEVICE void close(const Span& span) const {
        if (misses.count == 0) return;
        const auto index = [&](unsigned at) {
            return args.first_index + (span.line + at - static_cast<unsigned char*>(args.region.data)) / size;
        };
        atomicAdd(&args.tally->wrong, static_cast<unsigned long long>(misses.count));
        atomicMin(&args.tally->first, static_cast<unsigned long long>(index(misses.first)));
        atomicMax(&args.tally->last, static_cast<unsigned long long>(index(misses.last)));
    }
};

}  // namespace

ROLLCALL_KERNEL void fill_kernel(FillArgs args) {
    Filler filler{args.ink == Ink::poison ? ~0U : 0U};
    for_each_pack(args.pattern, args.region, filler);
}

ROLLCALL_KERNEL void verify_kernel(VerifyArgs args) {
    Verifier verifier{args, element_bytes_of(args.pattern.type), {}, {}};
    for_each_pack(args.pattern, args.region, verifier);
}

}  // namespace rollcall::kernels
