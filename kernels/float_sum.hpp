#pragma once

#include "kernels/formats.hpp"
#include "kernels/hash.hpp"
#include "kernels/pattern.hpp"

// Test data for sums and mulsums of floats. The result is a whole number that fills the significand, times a unit of
// ±2^k. Each rank gives a share of the whole number, and none is negative, so no partial sum is ever rounded.

namespace rollcall::kernels {

/// The result, whose sign, exponent and fraction are those bits of the hash.
template <class Format>
class FloatTotal {
public:
    using Word = typename Format::Word;

    template <class W>
    ROLLCALL_HOST_DEVICE W result(W hash) const {
        return (hash & (Format::signs | exponents | fractions)) + field(lowest_unit + Format::fraction_bits);
    }

protected:
    // Half of the format's exponents, placed so that no value overflows and no half unit is subnormal.
    static constexpr int choices = 1 << (Format::exponent_bits - 1);
    static constexpr int room = Format::bias - Format::fraction_bits - 1;
    static constexpr int lowest_unit = Format::bias + (room < choices / 2 - 1 ? room : choices / 2 - 1) - (choices - 1);

    static constexpr Word leading_ones = Format::ones << Format::fraction_bits;
    static constexpr Word fractions = leading_ones - Format::ones;
    static constexpr Word exponents = (choices - 1) * leading_ones;

    ROLLCALL_HOST_DEVICE FloatTotal(const Pattern& pattern, std::uint32_t rank) {
        const int scalar = pattern.op == ReduceOp::mulsum ? mulsum_scalar(true, rank) : 1;
        negation_ = scalar < 0 ? Format::signs : 0;
        lowest_ = scalar % 2 == 0 ? lowest_unit - 1 : lowest_unit;
    }

    static ROLLCALL_HOST_DEVICE Word field(int exponent) {
        return typename Format::Bits(Word(exponent) << Format::fraction_bits) * Format::ones;
    }

    /// The unit over the rank's scalar, times 2^`shift`.
    template <class W>
    ROLLCALL_HOST_DEVICE W unit(W hash, int shift) const {
        const W chosen = hash & (Format::signs | exponents);
        if constexpr (Format::lanes == 4) return (chosen ^ negation_) + field(lowest_ + shift);
        return add_lanes<Format>(chosen, W{} + (field(lowest_ + shift) ^ negation_));
    }

private:
    Word negation_;
    int lowest_;
};

/// For 32 and 64 bits. The ranks split the leading one evenly, and rank r adds j(r+1) - j(r). That telescopes from
/// zero to the result's fraction, and in between j is a hash that is less than an even share.
template <class Format>
class WideFloatSum : public FloatTotal<Format> {
public:
    using Word = typename Format::Word;
    using Real = typename Format::Real;

    ROLLCALL_HOST_DEVICE WideFloatSum(const Pattern& pattern, std::uint32_t rank)
        : FloatTotal<Format>(pattern, rank), below_(pattern, rank), above_(pattern, rank + 1) {
        const Word even = one / pattern.ranks;
        even_share_ = rank + 1 == pattern.ranks ? one - even * rank : even;
    }

    template <class W>
    ROLLCALL_HOST_DEVICE W input(W hash, W /*counter*/) const {
        using Reals = As<Real, W>;
        if constexpr (Format::width == 32) {
            const W share = above_.of(hash) - below_.of(hash) + even_share_;
            return bit_cast<W>(to_float(share) * bit_cast<Reals>(this->unit(hash, 0)));
        } else {
            // AVX2 cannot convert 64 bits to a double. No step rounds, so a compiler may fuse them.
            const W lead = this->unit(hash, Format::fraction_bits);
            return bit_cast<W>(bit_cast<Reals>(lead | above_.of(hash)) - bit_cast<Reals>(lead | below_.of(hash)) +
                               bit_cast<Reals>(lead) * (Real(even_share_) / Real(one)));
        }
    }

private:
    static constexpr Word one = Word{1} << Format::fraction_bits;

    class Border {
    public:
        ROLLCALL_HOST_DEVICE Border(const Pattern& pattern, std::uint32_t index) {
            const int bits = Format::fraction_bits - bit_length(pattern.ranks - 1);
            if (index == pattern.ranks) {
                shift_ = Format::width == 32 ? 32 - Format::fraction_bits : 0;
                rehash_ = Rehash(1U << shift_);
            } else if (index != 0 && bits > 0) {
                shift_ = Format::width - bits;
                rehash_ = Rehash(pattern.seed, index);
            }
        }

        template <class W>
        ROLLCALL_HOST_DEVICE W of(W hash) const {
            const W bits = shift_down(rehash_.high_bits(hash), shift_);
            return Format::width == 32 ? bits : bits & (one - 1);
        }

    private:
        Rehash rehash_;
        Word shift_ = 0;
    };

    Border below_, above_;
    Word even_share_;
};

/// For 8 and 16 bits, where there may be more ranks than units. The units are spaced evenly on a circle of 2^31
/// positions, which is rotated by the word's counter. Each rank contributes the units that fall on its arc.
template <class Format>
class NarrowFloatSum : public FloatTotal<Format> {
public:
    ROLLCALL_HOST_DEVICE NarrowFloatSum(const Pattern& pattern, std::uint32_t rank)
        : FloatTotal<Format>(pattern, rank),
          is_coarse_(pattern.ranks <= 1U << (coarse_bits - 1)),
          begin_(border(pattern, rank)),
          arc_(border(pattern, rank + 1) - begin_) {}

    template <class W>
    ROLLCALL_HOST_DEVICE W input(W hash, W counter) const {
        const W totals = (hash & this->fractions) | this->leading_ones;
        if constexpr (Format::lanes == 4) {
            return scaled(hash, byte_shares(totals, counter + 2 * begin_), 1);
        } else {
            // Each lane turns by the low bits of its own half of the counter.
            constexpr std::uint32_t turn_bits = (1U << coarse_bits) - 1;
            if constexpr (requires { high_products(totals, counter); }) {
                // The same shares for a third less work, as the units before the arc's end less those before its start.
                if (is_coarse_) [[likely]] {
                    const W begin = (counter & turn_bits * Format::ones) + (begin_ >> 16) * Format::ones;
                    const W end = begin + (arc_ >> 16) * Format::ones;
                    const W shares = high_products(2 * totals, end) - high_products(2 * totals, begin);
                    return scaled_pair(hash, shares << 16, shares & ~0xffffU, 16);
                }
            }
            const auto share = [&](W total, W turn) {
                const W begin = turn + 2 * begin_;
                const W reach = (total * begin >> (32 - place_bits)) + total * (arc_ >> (31 - place_bits));
                return reach & ~0U << place_bits;
            };
            return scaled_pair(hash, share(totals & 0xffff, counter << (32 - coarse_bits)),
                               share(totals >> 16, 2 * (counter & turn_bits << 16)), place_bits);
        }
    }

private:
    static constexpr int precision = Format::fraction_bits + 1;
    static constexpr std::uint32_t circle = 1U << 31;
    /// The bits of a place on the circle that can be multiplied by a total without overflow.
    static constexpr int place_bits = (Format::lanes == 2 ? 31 : 8) - precision;
    /// For 16 bits, the circle turns by places of only so many bits. Borders lie on those while each rank has two.
    static constexpr int coarse_bits = 15;

    /// While each rank has a unit or more, borders move by up to a quarter of an arc, so that ranks differ.
    ROLLCALL_HOST_DEVICE std::uint32_t border(const Pattern& pattern, std::uint32_t index) const {
        if (index == 0 || index == pattern.ranks) return index == 0 ? 0 : circle;
        const std::uint32_t arc = circle / pattern.ranks;
        const std::uint32_t play = pattern.ranks < 1U << Format::fraction_bits ? arc / 2 : 0;
        const auto moved = static_cast<std::uint32_t>((mix_seed(pattern.seed, index) >> 32) * play >> 32);
        const std::uint32_t place = arc * index - play / 2 + moved;
        return Format::lanes == 2 ? place & ~((circle >> (is_coarse_ ? coarse_bits : place_bits)) - 1) : place;
    }

    /// Places are so coarse that one multiplication serves four lanes. Most arcs then span none or one.
    template <class W>
    ROLLCALL_HOST_DEVICE W byte_shares(W totals, W begin) const {
        constexpr std::uint32_t fine = ~0U >> place_bits;
        constexpr std::uint32_t part = ((1U << place_bits) - 1) * Format::ones;
        const W spanned = (((begin & fine) + (2 * arc_ & fine)) >> (32 - place_bits)) + (arc_ >> (31 - place_bits));
        const W whole = (((totals * (begin >> (32 - place_bits)) & part) + totals * spanned) & ~part) >> place_bits;
        constexpr ByteTable floats =
            precision == 4 ? ByteTable{0x1e1c1a1814100800U, 0x2726252423222120U} : ByteTable{0x0f0e0d0c0a080400U, 0};
        return look_up<1 << precision>(floats, whole);
    }

    /// `shares` are floats of the format, in which a share of one unit has the exponent field `field_of_one`.
    template <class W>
    ROLLCALL_HOST_DEVICE W scaled(W hash, W shares, int field_of_one) const {
        const W scale = unless_zero<Format>(this->unit(hash, -field_of_one), shares);
        return Format::lanes == 2 ? add_lanes<Format>(shares, scale) : shares + scale;
    }

    /// The two lanes' shares are whole numbers from `first_bit` up. Each keeps what fits of a float's exponent.
    template <class W>
    ROLLCALL_HOST_DEVICE W scaled_pair(W hash, W low, W high, int first_bit) const {
        const W shares =
            join_halves(bit_cast<W>(to_float(low)) >> (24 - precision), bit_cast<W>(to_float(high)) << (precision - 8));
        return scaled(hash, shares, 127 + first_bit);
    }

    bool is_coarse_;
    std::uint32_t begin_, arc_;
};

}  // namespace rollcall::kernels
