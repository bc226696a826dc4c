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
ROLLCALL_HOST_DEVICE W by_32_bits(W words, const Change& change) {
    return bit_cast<W>(change(bit_cast<As<std::uint32_t, W>>(words)));
}

template <ManyWords W>
ROLLCALL_HOST_DEVICE W exceeds(W left, W right) {
    using Signed = As<std::int32_t, W>;
    return bit_cast<W>(bit_cast<Signed>(left) > bit_cast<Signed>(right));
}

template <ManyWords W>
ROLLCALL_HOST_DEVICE W rotate(std::uint32_t bits, W by) {
    return (W{} + bits) << by | (W{} + (bits >> 1)) >> (by ^ 31);
}

template <ManyWords W>
ROLLCALL_HOST_DEVICE As<float, W> to_float(W small) {
    return __builtin_convertvector(bit_cast<As<std::int32_t, W>>(small), As<float, W>);
}

template <class Format, ManyWords W>
ROLLCALL_HOST_DEVICE W top_mask(W words) {
    const auto elements = bit_cast<As<std::make_signed_t<typename Format::Bits>, W>>(words);
    // AVX-512 compares into a register of another kind, and it takes a second step to bring the mask back.
    if constexpr (sizeof(W) == 64 && Format::width > 8) return bit_cast<W>(elements >> (Format::width - 1));
    return bit_cast<W>(elements < 0);
}

template <class Format, ManyWords W>
ROLLCALL_HOST_DEVICE W add_lanes(W left, W right) {
    using Elements = As<typename Format::Bits, W>;
    return bit_cast<W>(bit_cast<Elements>(left) + bit_cast<Elements>(right));
}

template <class Format, ManyWords W>
ROLLCALL_HOST_DEVICE W wrap_at(W words, W limit) {
    using Elements = As<typename Format::Bits, W>;
    return bit_cast<W>(min_of(bit_cast<Elements>(words), bit_cast<Elements>(words) - bit_cast<Elements>(limit)));
}

template <class Format, ManyWords W>
ROLLCALL_HOST_DEVICE W at_least_one(W words) {
    using Elements = As<typename Format::Bits, W>;
    return bit_cast<W>(max_of(bit_cast<Elements>(words), bit_cast<Elements>(W{} + Format::ones)));
}

template <class Format, ManyWords W>
ROLLCALL_HOST_DEVICE W unless_zero(W words, W test) {
#ifdef __AVX2__
    if constexpr (sizeof(W) == sizeof(__m256i)) {
        const auto left = bit_cast<__m256i>(words);
        const auto right = bit_cast<__m256i>(test);
        return bit_cast<W>(Format::lanes == 2 ? _mm256_sign_epi16(left, right) : _mm256_sign_epi8(left, right));
    }
#endif
    return words & bit_cast<W>(bit_cast<As<std::make_signed_t<typename Format::Bits>, W>>(test) > 0);
}

template <ManyWords W, class Count>
ROLLCALL_HOST_DEVICE W shift_down(W words, Count count) {
#ifdef __AVX2__
    // A compiler would give one count for all lanes, which takes Intel's processors two steps.
    if constexpr (sizeof(W) == sizeof(__m256i) && sizeof count == 4) {
        return bit_cast<W>(_mm256_srlv_epi32(bit_cast<__m256i>(words), bit_cast<__m256i>(W{} + count)));
    }
#endif
    return words >> count;
}

template <ManyWords W>
ROLLCALL_HOST_DEVICE W join_halves(W low, W high) {
#ifdef __AVX2__
    if constexpr (sizeof(W) == sizeof(__m256i)) {
        return bit_cast<W>(_mm256_blend_epi16(bit_cast<__m256i>(low), bit_cast<__m256i>(high), 0xaa));
    }
#endif
    return (low & 0xffff) | high;
}

#ifdef __AVX2__
/// The high half of each product of two lanes of 16 bits. One word has no such step.
template <ManyWords W>
requires(sizeof(W) == sizeof(__m256i)) ROLLCALL_HOST_DEVICE W high_products(W left, W right) {
    return bit_cast<W>(_mm256_mulhi_epu16(bit_cast<__m256i>(left), bit_cast<__m256i>(right)));
}
#endif

template <int entries, ManyWords W>
ROLLCALL_HOST_DEVICE W look_up(const ByteTable& table, W indices) {
#ifdef __AVX512BW__
    if constexpr (sizeof(W) == sizeof(__m512i)) {
        const auto [low, high] = table;
        const As<std::uint64_t, W> four_times{low, high, low, high, low, high, low, high};
        return bit_cast<W>(_mm512_shuffle_epi8(bit_cast<__m512i>(four_times), bit_cast<__m512i>(indices)));
    }
#endif
#ifdef __AVX2__
    if constexpr (sizeof(W) == sizeof(__m256i)) {
        const As<std::uint64_t, W> twice{table.low, table.high, table.low, table.high};
        return bit_cast<W>(_mm256_shuffle_epi8(bit_cast<__m256i>(twice), bit_cast<__m256i>(indices)));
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
