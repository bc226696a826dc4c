#include "kernels/host.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>

#include "kernels/data.hpp"

namespace rollcall::kernels {
namespace {

static_assert(std::endian::native == std::endian::little, "an element is kept in the low bytes of 64 bits");

/// The rank and position of the element `index` into a stretch.
Origin advanced(const Origin& origin, std::uint64_t index) {
    if (origin.chunk_count == 0) return {origin.rank, origin.position + index, 0};
    return {origin.rank + static_cast<std::int32_t>(index / origin.chunk_count),
            origin.position + index % origin.chunk_count, 0};
}

void generate(const Pattern& pattern, const Origin& origin, std::uint64_t count, Ink ink, void* destination) {
    with_elements(pattern, origin.rank, [&](const auto& element) {
        using Bits = decltype(element(0));
        const Bits flip = ink == Ink::poison ? Bits(~Bits{0}) : Bits{0};
        const std::uint64_t position = origin.position;
        const std::uint64_t end = count;
        Bits* __restrict const out = static_cast<Bits*>(destination);
        for (std::uint64_t i = 0; i < end; ++i) out[i] = element(position + i) ^ flip;
    });
}

/// Calls `visit(index, count)` for pieces of at most `most` elements, none of which crosses into another chunk.
void for_each_piece(const Region& region, std::uint64_t most, const auto& visit) {
    const std::uint64_t chunk = region.origin.chunk_count != 0 ? region.origin.chunk_count : region.count;
    for (std::uint64_t index = 0, count = 0; index < region.count; index += count) {
        count = std::min(most, chunk - index % chunk);
        visit(index, count);
    }
}

}  // namespace

void fill(const Pattern& pattern, const Region& region, Ink ink) {
    const std::uint64_t size = bytes_of(pattern.type);
    for_each_piece(region, region.count, [&](std::uint64_t index, std::uint64_t count) {
        generate(pattern, advanced(region.origin, index), count, ink,
                 static_cast<std::byte*>(region.data) + index * size);
    });
}

void verify(const Pattern& pattern, const Region& region, std::uint64_t first_index, Tally& tally) {
    const std::uint64_t size = bytes_of(pattern.type);
    alignas(64) std::byte expected[16384];  // stays in the first-level cache
    for_each_piece(region, sizeof expected / size, [&](std::uint64_t index, std::uint64_t count) {
        const std::byte* const actual = static_cast<const std::byte*>(region.data) + index * size;
        generate(pattern, advanced(region.origin, index), count, Ink::value, expected);
        if (memcmp(actual, expected, count * size) == 0) return;
        for (std::uint64_t i = 0; i < count; ++i) {
            if (memcmp(actual + i * size, expected + i * size, size) == 0) continue;
            ++tally.wrong;
            tally.first = std::min<unsigned long long>(tally.first, first_index + index + i);
            tally.last = std::max<unsigned long long>(tally.last, first_index + index + i);
        }
    });
}

std::uint64_t element_at(const Pattern& pattern, const Origin& origin, std::uint64_t index) {
    alignas(8) std::byte element[8] = {};
    generate(pattern, advanced(origin, index), 1, Ink::value, element);
    return std::bit_cast<std::uint64_t>(element);
}

}  // namespace rollcall::kernels
