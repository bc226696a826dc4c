#pragma once

#include <type_traits>

#include "kernels/portable.hpp"

// The test data is written once, for a type W: one word on a GPU, and a vector of words on the host. These are the few
// operations that must be written differently for the two. A mask has all of a lane's bits set, or none.

namespace rollcall::kernels {

template <class W>
concept OneWord = std::is_arithmetic_v<W>;

template <class T, class W>
struct Recast {
    using Type = T;
};

/// The bytes of a W, taken as T or as a vector of T.
template <class T, class W>
using As = typename Recast<T, W>::Type;

/// Sixteen bytes.
struct ByteTable {
    std::uint64_t low = 0;
    std::uint64_t high = 0;
};

/// Applies `change` to every 32 bits, the most that SIMD units and GPUs multiply in one step.
template <OneWord W, class Change>
ROLLCALL_HOST_DEVICE W by_32_bits(W word, const Change& change) {
    if constexpr (sizeof(W) == 8) {
        return W{change(static_cast<std::uint32_t>(word >> 32))} << 32 | change(static_cast<std::uint32_t>(word));
    } else {
        return change(word);
    }
}

/// A mask of whether `left` is the greater, with both taken as signed.
ROLLCALL_HOST_DEVICE std::uint32_t exceeds(std::uint32_t left, std::uint32_t right) {
    return static_cast<std::int32_t>(left) > static_cast<std::int32_t>(right) ? ~0U : 0U;
}

ROLLCALL_HOST_DEVICE std::uint32_t rotate(std::uint32_t bits, std::uint32_t by) {
#ifdef __CUDA_ARCH__
    return __funnelshift_l(bits, bits, by);
#else
    return bits << by | bits >> (-by & 31);
#endif
}

ROLLCALL_HOST_DEVICE float to_float(std::uint32_t small) {
    return static_cast<float>(static_cast<std::int32_t>(small));
}

/// A mask of the lanes whose top bit is set.
template <class Format, OneWord W>
ROLLCALL_HOST_DEVICE W top_mask(W word) {
#ifdef __CUDA_ARCH__
    if constexpr (Format::lanes > 1) {
        asm("prmt.b32 %0, %0, 0, %1;" : "+r"(word) : "n"(Format::lanes == 4 ? 0xba98 : 0xbb99));
        return word;
    }
#endif
    return (word >> (Format::width - 1) & Format::ones) * typename Format::Bits(~W{0});
}

/// Each lane wraps by itself.
template <class Format, OneWord W>
ROLLCALL_HOST_DEVICE W add_lanes(W left, W right) {
    if constexpr (Format::lanes == 1) return left + right;
#ifdef __CUDA_ARCH__
    if constexpr (Format::lanes == 2) return __vadd2(left, right);
#endif
    return ((left & ~Format::signs) + (right & ~Format::signs)) ^ ((left ^ right) & Format::signs);
}

/// Takes `limit` from each lane that is not below it. No lane may reach twice its limit, and where a word
/// has several, no limit may pass half of their range, nor a lane reach that.
template <class Format, OneWord W>
ROLLCALL_HOST_DEVICE W wrap_at(W word, W limit) {
    if constexpr (Format::lanes == 1) return min_of<W>(word, word - limit);
    return word - (limit & top_mask<Format>((word | Format::signs) - limit));
}

/// Turns each lane that is zero into one.
template <class Format, OneWord W>
ROLLCALL_HOST_DEVICE W at_least_one(W word) {
    if constexpr (Format::lanes == 1) return max_of<W>(word, 1);
#ifdef __CUDA_ARCH__
    if constexpr (Format::lanes == 2) return __vmaxu2(word, Format::ones);
#endif
    return word | (~top_mask<Format>(((word & ~Format::signs) + ~Format::signs) | word) & Format::ones);
}

/// Clears the lanes in which `test` is zero. No lane of `test` may have its top bit set.
template <class Format, OneWord W>
ROLLCALL_HOST_DEVICE W unless_zero(W word, W test) {
    return word & top_mask<Format>(test + ~Format::signs);
}

template <OneWord W>
ROLLCALL_HOST_DEVICE W shift_down(W word, W count) {
    return word >> count;
}

/// The low 16 bits of `low` and the high 16 of `high`, whose others must be zero.
template <OneWord W>
ROLLCALL_HOST_DEVICE W join_halves(W low, W high) {
    return (low & 0xffff) | high;
}

/// Replaces each byte, which is less than `entries`, with that entry of the table.
template <int entries>
ROLLCALL_HOST_DEVICE std::uint32_t look_up(const ByteTable& table, std::uint32_t indices) {
#ifdef __CUDA_ARCH__
    const std::uint32_t nibbles = __byte_perm(indices + (indices >> 4), 0, 0x4420);
    const auto among = [&](std::uint64_t eight) {
        return __byte_perm(static_cast<std::uint32_t>(eight), static_cast<std::uint32_t>(eight >> 32), nibbles);
    };
    if constexpr (entries <= 8) return among(table.low);
    return __byte_perm(among(table.low), among(table.high), (nibbles >> 1 & 0x4444) | 0x3210);
#else
    std::uint32_t found = 0;
    for (int bit = 0; bit < 32; bit += 8) {
        const std::uint32_t index = indices >> bit & 15;
        found |= static_cast<std::uint32_t>((index < 8 ? table.low : table.high) >> index % 8 * 8 & 0xff) << bit;
    }
    return found;
#endif
}

/// Takes one from each lane of the mask. None of those may be zero.
template <class Format, class W>
ROLLCALL_HOST_DEVICE W less_one(W word, W mask) {
    return Format::lanes == 1 ? word + mask : word - (mask & Format::ones);
}

}  // namespace rollcall::kernels

#ifndef __CUDACC__
#include "kernels/vector_lanes.hpp"
#endif
