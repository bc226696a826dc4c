#pragma once

#include "kernels/formats.hpp"
#include "kernels/hash.hpp"
#include "kernels/pattern.hpp"

// Test data for sums of integers. As everywhere, `input` is one rank's word and `result` is the reduction's.

namespace rollcall::kernels {

/// In each lane, the difference of `above` and `below` without their lowest bits, plus one. The one absorbs a borrow.
template <class Format, class W>
ROLLCALL_HOST_DEVICE W odd_difference(W above, W below) {
    const W difference = (above | Format::ones) - (below & ~Format::ones);
    return Format::lanes == 1 ? difference : difference | Format::ones;
}

/// Sum and mulsum. Rank r gives g(r+1) - g(r) + 1 for an even hash g, so the sum telescopes. Every term is odd, so
/// leaving one out or counting it twice changes every element.
template <class Format>
class IntegerSum {
public:
    using Word = typename Format::Word;

    ROLLCALL_HOST_DEVICE IntegerSum(const Pattern& pattern, std::uint32_t rank)
        : below_(rank == 0 ? Rehash() : Rehash(pattern.seed, rank)),
          above_(pattern.seed, rank + 1),
          last_(pattern.seed, pattern.ranks),
          ranks_(typename Format::Bits(pattern.ranks) * Format::ones),
          negation_(pattern.op == ReduceOp::mulsum && mulsum_scalar(false, rank) < 0 ? ~Format::ones : 0) {}

    template <class W>
    ROLLCALL_HOST_DEVICE W input(W hash, W /*counter*/) const {
        return odd_difference<Format>(above_.leading_bits<Format>(hash), below_.leading_bits<Format>(hash)) ^ negation_;
    }

    template <class W>
    ROLLCALL_HOST_DEVICE W result(W hash) const {
        return add_lanes<Format>(last_.leading_bits<Format>(hash) & ~Format::ones, W{} + ranks_);
    }

private:
    Rehash below_, above_, last_;
    Word ranks_, negation_;
};

/// A mask of the fewest low bits that can hold every number below `count`.
template <class Word>
ROLLCALL_HOST_DEVICE Word mask_below(Word count) {
    return count < 2 ? 0 : static_cast<Word>(~0ULL >> (64 - bit_length(count - 1)));
}

/// For 32 and 64 bits. The sums step by the rank count through the unsigned numbers, and so through the positive and
/// then the negative ones.
template <class Format>
class WideQuotients {
public:
    using Word = typename Format::Word;

    ROLLCALL_HOST_DEVICE explicit WideQuotients(const Pattern& pattern)
        : ranks_(pattern.ranks),
          remainder_(pattern.ranks == 1 ? 0 : 1 + static_cast<std::uint32_t>(pattern.seed) % (pattern.ranks - 1)),
          count_(-remainder_ / ranks_ - 1),
          mask_(mask_below(count_)),
          wrap_(is_signed_integer(pattern.type) ? count_ + 1 : 0),
          to_sign_(Format::sign_bit - (Format::sign_bit - 1 - remainder_) / ranks_) {}

    template <class W>
    ROLLCALL_HOST_DEVICE W sum(W hash) const {
        return draw(hash) * ranks_ + (ranks_ + remainder_);
    }

    template <class W>
    ROLLCALL_HOST_DEVICE W quotient(W hash) const {
        return draw(hash) + 1 - (top_mask<Format>(draw(hash) + to_sign_) & wrap_);
    }

private:
    template <class W>
    ROLLCALL_HOST_DEVICE W draw(W hash) const {
        return wrap_at<Format>(hash & mask_, W{} + count_);
    }

    std::uint32_t ranks_;
    Word remainder_, count_, mask_, wrap_;
    Word to_sign_;  ///< carries the draws whose sum is negative into the sign bit
};

/// For 8 bits, where there are so few quotients that each must be reached, and so the two signs are drawn apart.
template <class Format>
class NarrowQuotients {
public:
    ROLLCALL_HOST_DEVICE explicit NarrowQuotients(const Pattern& pattern) : ranks_(pattern.ranks) {
        // One rank's quotients are the same bytes either way.
        const bool is_signed = is_signed_integer(pattern.type) || ranks_ == 1;
        const std::uint32_t most = (is_signed ? 127 : 255) / ranks_;
        const std::uint32_t most_negative = is_signed ? 128 / ranks_ : most;
        most_ = most * Format::ones;
        more_if_negative_ = (most_negative - most) * Format::ones;
        may_be_negative_ = is_signed && most_negative != 0 ? Format::signs : 0;
        must_be_negative_ = most == 0 ? Format::signs : 0;
        shortfalls_ = mask_below(most_negative) * Format::ones;
        remainders_ = (mask_below(ranks_ + 1) >> 1 & 0xff) * Format::ones;
    }

    /// A remainder might not fit beside the greatest magnitude, which has no shortfall.
    template <class W>
    ROLLCALL_HOST_DEVICE W sum(W hash) const {
        return with_sign(hash,
                         [&](W magnitude, W shortfall) { return magnitude * ranks_ + (shortfall & remainders_); });
    }

    template <class W>
    ROLLCALL_HOST_DEVICE W quotient(W hash) const {
        return with_sign(hash, [](W magnitude, W /*shortfall*/) { return magnitude; });
    }

private:
    template <class W, class Size>
    ROLLCALL_HOST_DEVICE W with_sign(W hash, const Size& size) const {
        const W negative = top_mask<Format>((hash | must_be_negative_) & may_be_negative_);
        const W most = most_ + (negative & more_if_negative_);
        const W shortfall = wrap_at<Format>(hash & shortfalls_, most);
        return less_one<Format>(size(most - shortfall, shortfall), negative) ^ negative;
    }

    std::uint32_t ranks_, most_, more_if_negative_, may_be_negative_, must_be_negative_, shortfalls_, remainders_;
};

/// The quotient is drawn first, which saves dividing, and is never zero, which could hide a fault. The other ranks give
/// their terms of an IntegerSum, and this one, the last, brings the total to the quotient's multiple plus a remainder.
template <class Format>
class IntegerAverage {
public:
    ROLLCALL_HOST_DEVICE explicit IntegerAverage(const Pattern& pattern)
        : quotients_(pattern),
          below_(Rehash::between(pattern.seed, pattern.ranks - 1, pattern.ranks)),
          correction_(typename Format::Bits(2 - typename Format::Word{pattern.ranks}) * Format::ones) {}

    template <class W>
    ROLLCALL_HOST_DEVICE W input(W hash, W /*counter*/) const {
        const W rest = add_lanes<Format>(~below_.leading_bits<Format>(hash) | Format::ones, W{} + correction_);
        return add_lanes<Format>(quotients_.sum(hash), rest);
    }

    template <class W>
    ROLLCALL_HOST_DEVICE W result(W hash) const {
        return quotients_.quotient(hash);
    }

private:
    std::conditional_t<Format::lanes == 1, WideQuotients<Format>, NarrowQuotients<Format>> quotients_;
    Rehash below_;
    typename Format::Word correction_;
};

}  // namespace rollcall::kernels
