#pragma once

#include "kernels/formats.hpp"
#include "kernels/hash.hpp"
#include "kernels/pattern.hpp"

// Test data in which one rank, the element's owner, holds the value that decides it. The floats of prod, min and max
// have the middle half of the exponents: none is zero, subnormal, infinite or NaN.

namespace rollcall::kernels {

/// Rank r gives the sign s(r)s(r+1) for a hash s, so the product telescopes. One rank also carries a payload.
template <class Format>
class Product {
public:
    ROLLCALL_HOST_DEVICE Product(const Pattern& pattern, std::uint32_t rank)
        : below_(Rehash::between(pattern.seed, rank, pattern.ranks)),
          above_(Rehash::between(pattern.seed, rank + 1, pattern.ranks)),
          owners_(rank, pattern.ranks) {}

    template <class W>
    ROLLCALL_HOST_DEVICE W input(W hash, W counter) const {
        const W others = owners_.others(counter);
        const W signs = below_.leading_bits<Format>(hash) ^ above_.leading_bits<Format>(hash);
        if constexpr (Format::is_float) {
            return result(hash & ~others) ^ (signs & Format::signs);
        } else {
            return ((hash & ~others) ^ top_mask<Format>(signs)) | Format::ones;
        }
    }

    /// A hash of zero gives the float 1. An odd integer is neither zero nor its own negative.
    template <class W>
    ROLLCALL_HOST_DEVICE W result(W hash) const {
        if constexpr (Format::is_float) {
            constexpr auto lowest = Format::signs / 4;
            constexpr auto one = Format::bias * Format::ones << Format::fraction_bits;
            return ((hash & ~(Format::signs / 2)) ^ (one - lowest)) + lowest;
        } else {
            return hash | Format::ones;
        }
    }

private:
    Rehash below_, above_;
    ElementOwners<Format> owners_;
};

/// Min and max. One rank holds the winner, and every other a strictly worse value.
template <class Format>
class MinOrMax {
public:
    using Word = typename Format::Word;

    ROLLCALL_HOST_DEVICE MinOrMax(const Pattern& pattern, std::uint32_t rank)
        : losses_(pattern.seed, rank),
          owners_(rank, pattern.ranks),
          flip_((pattern.op == ReduceOp::min ? all_keys : 0) ^ (Format::is_float ? Format::signs / 2 : 0) ^
                (is_signed_integer(pattern.type) ? Format::signs : 0)) {}

    template <class W>
    ROLLCALL_HOST_DEVICE W input(W hash, W counter) const {
        const W others = owners_.others(counter);
        return value_of(less_one<Format>(winner(hash), others) & ~(losses_.leading_bits<Format>(hash) & others));
    }

    template <class W>
    ROLLCALL_HOST_DEVICE W result(W hash) const {
        return value_of(winner(hash));
    }

private:
    // Keys are unsigned, and the greater key is the better value.
    static constexpr Word all_keys = Format::is_float ? ~Format::signs : ~Word{0};

    /// Never zero, so that there is a worse key.
    template <class W>
    static ROLLCALL_HOST_DEVICE W winner(W hash) {
        return at_least_one<Format>(hash & all_keys);
    }

    template <class W>
    ROLLCALL_HOST_DEVICE W value_of(W key) const {
        if constexpr (Format::is_float && Format::width == 32) {
            // The bits of the general case in a step less. Of a key's value as a positive and as a negative, the wrong
            // one is the greater. Min differs from max only in the sign, and only its `flip_` is odd.
            constexpr Word middle = Format::signs / 2;
            return min_of<W>(key - middle, ~middle - key) + (Format::signs / 4 | flip_ << 31);
        } else {
            const W value = key ^ flip_;
            // A float's key has its sign one bit down. The complement moves it up, and reverses the order of negatives.
            return Format::is_float ? (value ^ top_mask<Format>(value + value)) + Format::signs / 4 : value;
        }
    }

    Rehash losses_;
    ElementOwners<Format> owners_;
    Word flip_;
};

/// One rank holds ±2^k and the others zero, since only a power of two survives a rounded factor exactly.
template <class Format>
class FloatAverage {
public:
    using Real = typename Format::Real;

    ROLLCALL_HOST_DEVICE FloatAverage(const Pattern& pattern, std::uint32_t rank)
        : owners_(rank, pattern.ranks), factor_(Real(pattern.avg_factor)) {
        if constexpr (Format::width == 8) {
            ROLLCALL_NO_UNROLL
            for (int k = Format::bias; k >= 0; --k) {
                results_.high = results_.high << 8 | results_.low >> 56;
                results_.low = results_.low << 8 | Format::from_real(Format::power_of_two(k) * factor_);
            }
        }
    }

    template <class W>
    ROLLCALL_HOST_DEVICE W input(W hash, W counter) const {
        return value(hash) & ~owners_.others(counter);
    }

    template <class W>
    ROLLCALL_HOST_DEVICE W result(W hash) const {
        const auto scaled = [&](W bits) { return bit_cast<W>(bit_cast<As<Real, W>>(bits) * factor_); };
        if constexpr (Format::width == 8) {
            return look_up<Format::bias + 1>(results_, (hash & exponents) >> Format::fraction_bits) |
                   (hash & Format::signs);
        } else if constexpr (Format::width == 16) {
            // With its fields in a float's places, a value scales as it should, even into the subnormals.
            constexpr int shift = 23 - Format::fraction_bits;
            const W powers = (hash & exponents) + exponents;
            return scaled((powers & 0xffff) << shift) >> shift | scaled(powers >> 16 << shift) << (16 - shift) |
                   (hash & Format::signs);
        } else {
            return scaled(value(hash));
        }
    }

private:
    static constexpr auto exponents = Format::bias * Format::ones << Format::fraction_bits;

    template <class W>
    static ROLLCALL_HOST_DEVICE W value(W hash) {
        return (hash & (Format::signs | exponents)) + exponents;
    }

    ElementOwners<Format> owners_;
    Real factor_;
    ByteTable results_;  ///< for fp8, by k
};

}  // namespace rollcall::kernels
