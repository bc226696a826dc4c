#pragma once

#include <immintrin.h>

#include "kernels/formats.hpp"
#include "kernels/lanes.hpp"

namespace rollcall::kernels {

/// Converts eight elements at once with F16C, for the formats whose fields fit in a half's. An fp8 value is rounded
/// twice, which changes no sum or product of two, since a half has more than twice its precision.
template <class Format>
class ThroughHalf {
public:
    static constexpr std::uint64_t count = 8;
    using Floats = VectorOf<float, 32>::Type;

    static ROLLCALL_HOST_DEVICE Floats load(const typename Format::Bits* from) {
        Halves halves;
        if constexpr (Format::width == 16) {
            memcpy(&halves, from, sizeof halves);
        } else {
            const auto bytes = bit_cast<Halves>(_mm_cvtepu8_epi16(_mm_loadu_si64(from)));
            const Halves magnitude = bytes & 0x7f;
            halves = (bytes & 0x80) << 8 | magnitude << shift | (bit_cast<Halves>(magnitude == 0x7f) & nan);
        }
        return _mm256_cvtph_ps(bit_cast<__m128i>(halves)) * scale;
    }

    static ROLLCALL_HOST_DEVICE void store(typename Format::Bits* to, Floats values) {
        const auto halves = bit_cast<Halves>(_mm256_cvtps_ph(values * (1 / scale), _MM_FROUND_TO_NEAREST_INT));
        const Halves magnitude = halves & nan;
        const auto is_nan = bit_cast<Halves>(magnitude > infinity);
        if constexpr (Format::width == 16) {
            const Halves bits = (halves & ~is_nan) | is_nan >> 1;
            memcpy(to, &bits, sizeof bits);
        } else {
            constexpr std::uint16_t under_half = (1 << (shift - 1)) - 1;
            const Halves rounded = (magnitude + under_half + (magnitude >> shift & 1)) >> shift;
            const Halves number = min_of(rounded, Halves{} + std::uint16_t{Format::largest}) | (halves >> 8 & 0x80);
            const auto bits = bit_cast<__m128i>((number & ~is_nan) | is_nan >> 9);
            _mm_storeu_si64(to, _mm_packus_epi16(bits, bits));
        }
    }

private:
    using Halves = VectorOf<std::uint16_t, 16>::Type;

    static constexpr std::uint16_t infinity = 0x7c00;
    static constexpr std::uint16_t nan = 0x7fff;
    static constexpr int shift = Half::fraction_bits - Format::fraction_bits;
    static constexpr float scale = 1 << (Half::bias - Format::bias);
};

}  // namespace rollcall::kernels
