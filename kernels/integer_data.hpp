#pragma once

#include "kernels/formats.hpp"
#include "kernels/noise.hpp"
#include "kernels/pattern.hpp"

// Test data for sums of integers. As everywhere, `input` is one rank's word and `result` is the reduction's.

namespace rollcall::kernels {

/// In each lane, the difference of `above` and `below` without their lowest bits, plus one. The one absorbs a borrow.
template <class Format, class W>
ROLLCALL_SHARED W odd_difference(W above, W below) {
    const W difference = (above | Format::ones) - (below & ~Format::ones);
    return Format::lanes == 1 ? difference : difference | Format::ones;
}

/// Sum and mulsum. Rank r gives g(r+1) - g(r) + 1 for an even hash g, so the sum telescopes. Every term is odd, so
/// leaving one out or counting it twice changes every element.
template <class Format>
class IntegerSum {
public:
    using Word = typename Format::Word;

    ROLLCALL_SHARED IntegerSum(const Pattern& pattern, std::uint32_t rank)
        : below_(rank == 0 ? Remix() : Remix(pattern.seed, rank)),
          above_(pattern.seed, rank + 1),
          last_(pattern.seed, pattern.ranks),
          ranks_(typename Format::Bits(pattern.ranks) * Format::ones),
          negation_(pattern.op == ReduceOp::mulsum && mulsum_scalar(false, rank) < 0 ? ~Format::ones : 0) {}

    template <class W>
    ROLLCALL_SHARED W input(W noise, W /*angle*/) const {
        return odd_difference<Format>(above_.all_bits(noise), below_.all_bits(noise)) ^ negation_;
    }

    template <class W>
    ROLLCALL_SHARED W result(W noise) const {
        return add_lanes<Format>(last_.all_bits(noise) & ~Format::ones, W{} + ranks_);
    }

private:
    Remix below_, above_, last_;
    Word ranks_, negation_;
};

/// The quotient is drawn first, which saves dividing, and is never zero, which would tell nothing. The ranks give odd
/// terms as in a sum, but the last brings the total to the quotient's multiple plus a remainder.
template <class Format>
class IntegerAverage {
public:
    using Bits = typename Format::Bits;
    using Word = typename Format::Word;

    ROLLCALL_SHARED IntegerAverage(const Pattern& pattern, std::uint32_t rank)
        : below_(Remix::between(pattern.seed, rank, pattern.ranks)),
          above_(pattern.seed, rank + 1),
          is_last_(rank + 1 == pattern.ranks),
          ranks_(pattern.ranks) {
        const bool is_signed = is_signed_integer(pattern.type);
        const Word most = (is_signed ? Format::sign_bit - 1 : Bits(~Word{0})) / ranks_;
        const Word most_negative = is_signed && narrow ? Format::sign_bit / ranks_ : most;
        most_ = most * Format::ones;
        more_if_negative_ = (most_negative - most) * Format::ones;
        may_be_negative_ = is_signed && most_negative != 0 ? Format::signs : 0;
        must_be_negative_ = most == 0 ? Format::signs : 0;
        shortfalls_ = most_negative < 2 ? 0 : Word(~0ULL >> (64 - bit_length(most_negative - 1))) * Format::ones;
        remainders_ = Bits((Word{1} << bit_length(ranks_ / 2)) - 1) * Format::ones;
        correction_ = Bits(2 - ranks_) * Format::ones;
    }

    template <class W>
    ROLLCALL_SHARED W input(W noise, W /*angle*/) const {
        const W below = below_.leading_bits<Format>(noise);
        if (!is_last_) return odd_difference<Format>(above_.leading_bits<Format>(noise), below);
        const Quotient<W> quotient = draw(noise);
        const W sum = quotient.with_sign(quotient.magnitude * ranks_ + (quotient.shortfall & remainders_));
        return add_lanes<Format>(sum, add_lanes<Format>(~below | Format::ones, W{} + correction_));
    }

    template <class W>
    ROLLCALL_SHARED W result(W noise) const {
        const Quotient<W> quotient = draw(noise);
        return quotient.with_sign(quotient.magnitude);
    }

private:
    /// Only 8 bits have so few quotients that the one more below zero counts.
    static constexpr bool narrow = Format::lanes > 1;

    template <class W>
    struct Quotient {
        W negative;
        W shortfall;  ///< from the greatest magnitude, so where it is zero a remainder might not fit
        W magnitude;

        ROLLCALL_SHARED W with_sign(W value) const { return less_one<Format>(value, negative) ^ negative; }
    };

    template <class W>
    ROLLCALL_SHARED Quotient<W> draw(W noise) const {
        const W drawn = noise & shortfalls_;
        if constexpr (narrow) {
            const W negative = top_mask<Format>((noise | must_be_negative_) & may_be_negative_);
            const W most = most_ + (negative & more_if_negative_);
            const W excess = ~add_lanes<Format>(~drawn, most);
            const W fits = top_mask<Format>(excess);
            const W shortfall = (drawn & fits) | (excess & ~fits);
            return {negative, shortfall, most - shortfall};
        } else {
            const W shortfall = lesser(drawn, drawn - most_);
            return {top_mask<Format>(noise & may_be_negative_), shortfall, most_ - shortfall};
        }
    }

    Remix below_, above_;
    bool is_last_;
    Word ranks_, most_, more_if_negative_, may_be_negative_, must_be_negative_, shortfalls_, remainders_, correction_;
};

}  // namespace rollcall::kernels
