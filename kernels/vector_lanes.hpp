#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "kernels/lanes.hpp"

// The steps of lanes.hpp for the compiler's vectors, which become AVX-512, AVX2, SSE2 or NEON as the build has them.

namespace rollcall::kernels {

template <class T, std::size_t bytes>
struct VectorOf {
    using Type [[gnu::vector_size(bytes)]] = T;
};

template <class W>
concept ManyWords = !OneWord<W>;

template <class T, ManyWords W>
struct Recast<T, W> : VectorOf<T, sizeof(W)> {};

template <ManyWords W, class Change>
ROLLCALL_SHARED W by_32_bits(W words, const Change& change) {
    return same_bits<W>(change(same_bits<As<std::uint32_t, W>>(words)));
}

template <ManyWords W>
ROLLCALL_SHARED W exceeds(W left, W right) {
    using Signed = As<std::int32_t, W>;
    return same_bits<W>(same_bits<Signed>(left) > same_bits<Signed>(right));
}

template <ManyWords W>
ROLLCALL_SHARED W rotate(std::uint32_t bits, W by) {
    return (W{} + bits) << by | (W{} + (bits >> 1)) >> (by ^ 31);
}

template <ManyWords W>
ROLLCALL_SHARED As<float, W> to_float(W small) {
    return __builtin_convertvector(same_bits<As<std::int32_t, W>>(small), As<float, W>);
}

template <class Format, ManyWords W>
ROLLCALL_SHARED W top_mask(W words) {
    const auto elements = same_bits<As<std::make_signed_t<typename Format::Bits>, W>>(words);
    // AVX-512 compares into a register of another kind, and it takes a second step to bring the mask back.
    if constexpr (sizeof(W) == 64 && Format::width > 8) return same_bits<W>(elements >> (Format::width - 1));
    return same_bits<W>(elements < 0);
}

template <class Format, ManyWords W>
ROLLCALL_SHARED W add_lanes(W left, W right) {
    using Elements = As<typename Format::Bits, W>;
    return same_bits<W>(same_bits<Elements>(left) + same_bits<Elements>(right));
}

template <class Format, ManyWords W>
ROLLCALL_SHARED W wrap_at(W words, W limit) {
    using Elements = As<typename Format::Bits, W>;
    return same_bits<W>(lesser(same_bits<Elements>(words), same_bits<Elements>(words) - same_bits<Elements>(limit)));
}

template <class Format, ManyWords W>
ROLLCALL_SHARED W at_least_one(W words) {
    using Elements = As<typename Format::Bits, W>;
    return same_bits<W>(greater(same_bits<Elements>(words), same_bits<Elements>(W{} + Format::ones)));
}

template <class Format, ManyWords W>
ROLLCALL_SHARED W unless_zero(W words, W test) {
#ifdef __AVX2__
    if constexpr (sizeof(W) == sizeof(__m256i)) {
        const auto left = same_bits<__m256i>(words);
        const auto right = same_bits<__m256i>(test);
        return same_bits<W>(Format::lanes == 2 ? _mm256_sign_epi16(left, right) : _mm256_sign_epi8(left, right));
    }
#endif
    return words & same_bits<W>(same_bits<As<std::make_signed_t<typename Format::Bits>, W>>(test) > 0);
}

template <ManyWords W, class Count>
ROLLCALL_SHARED W shift_down(W words, Count count) {
#ifdef __AVX2__
    // A compiler would give one count for all lanes, which takes Intel's processors two steps.
    if constexpr (sizeof(W) == sizeof(__m256i) && sizeof count == 4) {
        return same_bits<W>(_mm256_srlv_epi32(same_bits<__m256i>(words), same_bits<__m256i>(W{} + count)));
    }
#endif
    return words >> count;
}

template <ManyWords W>
ROLLCALL_SHARED W join_halves(W low, W high) {
#ifdef __AVX2__
    if constexpr (sizeof(W) == sizeof(__m256i)) {
        return same_bits<W>(_mm256_blend_epi16(same_bits<__m256i>(low), same_bits<__m256i>(high), 0xaa));
    }
#endif
    return (low & 0xffff) | high;
}

#ifdef __AVX2__
/// The high half of each product of two lanes of 16 bits. One word has no such step.
template <ManyWords W>
requires(sizeof(W) == sizeof(__m256i)) ROLLCALL_SHARED W high_products(W left, W right) {
    return same_bits<W>(_mm256_mulhi_epu16(same_bits<__m256i>(left), same_bits<__m256i>(right)));
}
#endif

template <int entries, ManyWords W>
ROLLCALL_SHARED W look_up(const ByteTable& table, W indices) {
#ifdef __AVX512BW__
    if constexpr (sizeof(W) == sizeof(__m512i)) {
        const auto [low, high] = table;
        const As<std::uint64_t, W> four_times{low, high, low, high, low, high, low, high};
        return same_bits<W>(_mm512_shuffle_epi8(same_bits<__m512i>(four_times), same_bits<__m512i>(indices)));
    }
#endif
#ifdef __AVX2__
    if constexpr (sizeof(W) == sizeof(__m256i)) {
        const As<std::uint64_t, W> twice{table.low, table.high, table.low, table.high};
        return same_bits<W>(_mm256_shuffle_epi8(same_bits<__m256i>(twice), same_bits<__m256i>(indices)));
    }
#endif
    std::uint8_t from[sizeof table];
    std::uint8_t bytes[sizeof(W)];
    memcpy(from, &table, sizeof from);
    memcpy(bytes, &indices, sizeof bytes);
    for (std::uint8_t& byte : bytes) byte = from[byte];
    memcpy(&indices, bytes, sizeof bytes);
    return indices;
}

}  // namespace rollcall::kernels
