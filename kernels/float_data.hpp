#pragma once

#include "kernels/formats.hpp"
#include "kernels/noise.hpp"
#include "kernels/pattern.hpp"

// Test data for sums of floats, in which no partial sum is ever rounded.

namespace rollcall::kernels {

/// Sum and mulsum. The result is a whole number that fills the significand, times a unit of ±2^k. The ranks share the
/// whole number out by cutting it at rising points, so every partial sum is a smaller whole number of units.
template <class Format>
class FloatSum {
public:
    using Bits = typename Format::Bits;
    using Word = typename Format::Word;
    using Real = typename Format::Real;

    ROLLCALL_SHARED FloatSum(const Pattern& pattern, std::uint32_t rank)
        : totals_(pattern.seed, -1),
          offsets_(pattern.seed, -2),
          below_(pattern, rank),
          above_(pattern, rank + 1),
          inverse_scalar_(pattern.op == ReduceOp::mulsum ? 1 / Real(mulsum_scalar(true, rank)) : 1) {}

    ROLLCALL_SHARED Bits input(std::uint64_t position) const {
        const Word bits = totals_.at<Word>(position);
        const std::uint32_t offset = offsets_.at(position);
        const Word share = above_.of(total(bits), offset) - below_.of(total(bits), offset);
        return Format::from_real(Real(Signed(share)) * unit(bits) * inverse_scalar_);
    }

    ROLLCALL_SHARED Bits result(std::uint64_t position) const {
        const Word bits = totals_.at<Word>(position);
        return Format::from_real(Real(Signed(total(bits))) * unit(bits));
    }

private:
    using Signed = std::make_signed_t<Word>;

    /// The cut between two neighbouring ranks: an even share, moved by up to a quarter of a share either way so that
    /// ranks differ. Positions along the total are fractions of 2^31.
    class Cut {
    public:
        ROLLCALL_SHARED Cut(const Pattern& pattern, std::uint32_t index)
            : play_(index == 0 || index == pattern.ranks ? 0 : (1U << 30) / pattern.ranks),
              start_(static_cast<std::uint32_t>((std::uint64_t{index} << 31) / pattern.ranks) - play_ / 2),
              key_(static_cast<std::uint32_t>(stir(pattern.seed, index)) | 1) {}

        /// `offset` rounds at random, which gives each rank its turn when there are more ranks than units.
        ROLLCALL_SHARED Word of(Word total, std::uint32_t offset) const {
            const std::uint64_t fraction = start_ + scale_to(offset * key_, play_);
            const auto part = [&](Word whole) { return Word((whole * fraction + (offset >> 1)) >> 31); };
            if constexpr (sizeof(Word) == 8) {
                // In two halves, or the product would overflow.
                return (part(total >> 26) << 26) + part(total & ((1U << 26) - 1));
            } else {
                return part(total);
            }
        }

    private:
        std::uint32_t play_, start_, key_;
    };

    static ROLLCALL_SHARED Word total(Word bits) {
        constexpr Word leading_one = Word{1} << Format::fraction_bits;
        return leading_one | (bits & (leading_one - 1));
    }

    // Half of the format's exponents, placed so that no value overflows and no half unit is subnormal.
    static ROLLCALL_SHARED Real unit(Word bits) {
        constexpr int choices = 1 << (Format::exponent_bits - 1);
        constexpr int room = Format::bias - Format::fraction_bits - 1;
        constexpr int highest = room < choices / 2 - 1 ? room : choices / 2 - 1;
        const int below = static_cast<int>(bits >> Format::fraction_bits) & (choices - 1);
        return Format::power_of_two(highest - below, bits >> (8 * sizeof(Word) - 1));
    }

    Noise totals_, offsets_;
    Cut below_, above_;
    Real inverse_scalar_;
};

/// One rank holds ±2^k and the others zero, since only a power of two survives a rounded factor exactly.
template <class Format>
class FloatAverage {
public:
    using Bits = typename Format::Bits;
    using Real = typename Format::Real;

    ROLLCALL_SHARED FloatAverage(const Pattern& pattern, std::uint32_t rank)
        : values_(pattern.seed, -1), rank_(rank), ranks_(pattern.ranks), factor_(Real(pattern.avg_factor)) {}

    ROLLCALL_SHARED Bits input(std::uint64_t position) const {
        return values_.pick(position, ranks_) == rank_ ? Format::from_real(value(position)) : Bits{0};
    }

    ROLLCALL_SHARED Bits result(std::uint64_t position) const { return Format::from_real(value(position) * factor_); }

private:
    ROLLCALL_SHARED Real value(std::uint64_t position) const {
        const std::uint32_t bits = values_.at(position);
        return Format::power_of_two(static_cast<int>(bits & Format::bias), bits >> 31);
    }

    Noise values_;
    std::uint32_t rank_, ranks_;
    Real factor_;
};

}  // namespace rollcall::kernels
