#pragma once

#include <type_traits>

#include "core/data_type.hpp"
#include "kernels/portable.hpp"

// An element is handled as its bits. A format says what they mean.

namespace rollcall::kernels {

template <class B>
struct Width {
    using Bits = B;
    /// Holds one element, or narrow ones side by side in lanes. It is not promoted to int in arithmetic.
    using Word = std::conditional_t<sizeof(B) == 8, std::uint64_t, std::uint32_t>;
    static constexpr int width = 8 * sizeof(B);
    static constexpr Word sign_bit = Word{1} << (width - 1);
    static constexpr int lanes = width < 32 ? 32 / width : 1;
    /// A value times this is that value in every lane.
    static constexpr Word ones = ~Word{0} / B(~Word{0});
    static constexpr Word signs = sign_bit * ones;
};

/// Signed or unsigned: sums and products wrap alike in both.
template <class B>
struct Integer : Width<B> {
    static constexpr bool is_float = false;
};

ROLLCALL_HOST_DEVICE bool is_signed_integer(DataType type) {
    return type == DataType::int8 || type == DataType::int32 || type == DataType::int64;
}

template <class B, int ExponentBits>
struct Float : Width<B> {
    using Word = typename Width<B>::Word;
    using Width<B>::width;
    using Width<B>::sign_bit;
    /// The machine type that holds every value of the format.
    using Real = std::conditional_t<sizeof(B) == 8, double, float>;

    static constexpr bool is_float = true;
    static constexpr int exponent_bits = ExponentBits;
    static constexpr int fraction_bits = width - 1 - exponent_bits;
    static constexpr int bias = (1 << (exponent_bits - 1)) - 1;
    // e4m3 has no infinity, and only all ones is NaN.
    static constexpr Word largest = exponent_bits == 4 ? sign_bit - 2 : sign_bit - (Word{1} << fraction_bits) - 1;

    static ROLLCALL_HOST_DEVICE Real power_of_two(int exponent) {
        return bit_cast<Real>(width == 64 ? Word(std::uint64_t(exponent + 1023) << 52) : Word(exponent + 127) << 23);
    }

    static ROLLCALL_HOST_DEVICE Real to_real(B bits) {
        if constexpr (dropped_bits == 0) {
            return bit_cast<Real>(bits);
        } else if constexpr (rebias == 0) {
            return bit_cast<Real>(Word{bits} << dropped_bits);
        } else {
            const Word magnitude = bits & (sign_bit - 1);
            Word wide = (magnitude << dropped_bits) + rebias;
            if (magnitude >> fraction_bits == 0) wide = bit_cast<Word>(Real(int(magnitude)) * smallest());
            if (magnitude > largest) wide = float_infinity | magnitude << dropped_bits;
            return bit_cast<Real>(wide | (bits & sign_bit) << (32 - width));
        }
    }

    /// Rounds to nearest, ties to even. The 8-bit formats saturate, as they do in NCCL. A narrow NaN has no sign, which
    /// would depend on the order that a compiler gives to operands.
    static ROLLCALL_HOST_DEVICE B from_real(Real value) {
        const Word bits = bit_cast<Word>(value);
        if constexpr (dropped_bits == 0) {
            return bits;
        } else {
            const Word magnitude = bits & 0x7fffffffU;
            const Word shifted = magnitude - rebias;
            Word narrow = (shifted + (1U << (dropped_bits - 1)) - 1 + (shifted >> dropped_bits & 1)) >> dropped_bits;
            if (rebias != 0 && magnitude < rebias + (1U << 23)) {
                // Beside this number, a float's last place is the format's smallest step.
                const Real anchor = smallest() * 0x1p23F;
                narrow = bit_cast<Word>(bit_cast<Real>(magnitude) + anchor) - bit_cast<Word>(anchor);
            }
            narrow = min_of<Word>(narrow, width == 8 ? largest : largest + 1) | (bits >> 31) << (width - 1);
            return B(magnitude > float_infinity ? sign_bit - 1 : narrow);
        }
    }

private:
    static constexpr int dropped_bits = width < 32 ? 23 - fraction_bits : 0;
    static constexpr Word rebias = width < 32 ? Word(127 - bias) << 23 : 0;
    static constexpr Word float_infinity = 0x7f800000U;

    static ROLLCALL_HOST_DEVICE Real smallest() { return power_of_two(1 - bias - fraction_bits); }
};

using Half = Float<std::uint16_t, 5>;

/// Calls `use` with a value of the format of `type`.
template <class Use>
ROLLCALL_HOST_DEVICE void with_format(DataType type, const Use& use) {
    switch (type) {
        case DataType::int8:
        case DataType::uint8: return use(Integer<std::uint8_t>{});
        case DataType::int32:
        case DataType::uint32: return use(Integer<std::uint32_t>{});
        case DataType::int64:
        case DataType::uint64: return use(Integer<std::uint64_t>{});
        case DataType::half: return use(Half{});
        case DataType::float32: return use(Float<std::uint32_t, 8>{});
        case DataType::float64: return use(Float<std::uint64_t, 11>{});
        case DataType::bfloat16: return use(Float<std::uint16_t, 8>{});
        case DataType::f8e4m3: return use(Float<std::uint8_t, 4>{});
        case DataType::f8e5m2: return use(Float<std::uint8_t, 5>{});
    }
}

/// An integer average: the quotient of a wrapped sum, truncated toward zero.
template <class Format>
ROLLCALL_HOST_DEVICE typename Format::Bits divide(typename Format::Bits sum, std::uint32_t ranks, bool is_signed) {
    using Bits = typename Format::Bits;
    using Word = typename Format::Word;
    const bool negative = is_signed && (sum & Format::sign_bit) != 0;
    const Word quotient = Word{negative ? Bits(-Word{sum}) : sum} / ranks;
    return Bits(negative ? -quotient : quotient);
}

}  // namespace rollcall::kernels
