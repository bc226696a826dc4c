#pragma once

#include "kernels/float_data.hpp"
#include "kernels/integer_data.hpp"

// The one definition of the test data, for the host and the device. docs/measuring.md says what it can and cannot show.

namespace rollcall::kernels {

/// Data that is only moved may hold any bits at all.
template <class Format>
class Moved {
public:
    using Bits = typename Format::Bits;

    ROLLCALL_SHARED Moved(const Pattern& pattern, std::uint32_t rank) : noise_(pattern.seed, rank) {}
    ROLLCALL_SHARED Bits input(std::uint64_t position) const {
        return Bits(noise_.at<typename Format::Word>(position));
    }

private:
    Noise noise_;
};

/// The float numbered `key`, in rising order, among those with the middle half of the exponents: none is zero,
/// subnormal, infinite or NaN. `key` has one bit fewer than the format.
template <class Format>
ROLLCALL_SHARED typename Format::Bits ordinary_float(typename Format::Word key) {
    constexpr auto positive = Format::sign_bit / 2;
    const bool is_positive = (key & positive) != 0;
    const auto magnitude = positive / 2 + ((is_positive ? key : ~key) & (positive - 1));
    return typename Format::Bits(is_positive ? magnitude : magnitude | Format::sign_bit);
}

/// Rank r gives the sign s(r)s(r+1) for a hash s, so the product telescopes. One rank also carries a payload.
template <class Format>
class Product {
public:
    using Bits = typename Format::Bits;
    using Word = typename Format::Word;

    ROLLCALL_SHARED Product(const Pattern& pattern, std::uint32_t rank)
        : payloads_(pattern.seed, -1),
          below_(pattern.seed, rank),
          above_(pattern.seed, rank + 1),
          first_(pattern.seed, 0),
          last_(pattern.seed, pattern.ranks),
          rank_(rank),
          ranks_(pattern.ranks) {}

    ROLLCALL_SHARED Bits input(std::uint64_t position) const {
        const Word value = payloads_.pick(position, ranks_) == rank_ ? payload(position) : one();
        return with_sign(value, below_.at(position) ^ above_.at(position));
    }

    ROLLCALL_SHARED Bits result(std::uint64_t position) const {
        return with_sign(payload(position), first_.at(position) ^ last_.at(position));
    }

private:
    static ROLLCALL_SHARED Word one() {
        if constexpr (Format::is_float) return Word{Format::bias} << Format::fraction_bits;
        return 1;
    }

    // An odd integer is neither zero nor its own negative.
    ROLLCALL_SHARED Word payload(std::uint64_t position) const {
        const Word bits = payloads_.at<Word>(position);
        return Format::is_float ? ordinary_float<Format>(bits) : bits | 1;
    }

    static ROLLCALL_SHARED Bits with_sign(Word value, std::uint32_t signs) {
        const Word negated = Format::is_float ? value ^ Format::sign_bit : -value;
        return Bits(signs >> 31 != 0 ? negated : value);
    }

    Noise payloads_, below_, above_, first_, last_;
    std::uint32_t rank_, ranks_;
};

/// Min and max. One rank holds the winner, and every other a strictly worse value.
template <class Format>
class Extreme {
public:
    using Bits = typename Format::Bits;
    using Word = typename Format::Word;

    ROLLCALL_SHARED Extreme(const Pattern& pattern, std::uint32_t rank)
        : winners_(pattern.seed, -1),
          losers_(pattern.seed, rank),
          flip_((pattern.op == ReduceOp::min ? all_keys : 0) ^
                (is_signed_integer(pattern.type) ? Format::sign_bit : 0)),
          rank_(rank),
          ranks_(pattern.ranks) {}

    ROLLCALL_SHARED Bits input(std::uint64_t position) const {
        const Word best = winner(position);
        return value_of(winners_.pick(position, ranks_) == rank_ ? best : (best - 1) & losers_.at<Word>(position));
    }

    ROLLCALL_SHARED Bits result(std::uint64_t position) const { return value_of(winner(position)); }

private:
    // Keys are unsigned, and the greater key is the better value.
    static constexpr Word all_keys =
        Format::is_float ? Format::sign_bit - 1 : Format::sign_bit | (Format::sign_bit - 1);

    ROLLCALL_SHARED Word winner(std::uint64_t position) const {
        const Word key = winners_.at<Word>(position) & all_keys;
        return key == 0 ? 1 : key;
    }

    ROLLCALL_SHARED Bits value_of(Word key) const {
        return Format::is_float ? ordinary_float<Format>(key ^ flip_) : Bits(key ^ flip_);
    }

    Noise winners_, losers_;
    Word flip_;
    std::uint32_t rank_, ranks_;
};

/// Calls `use` with a function from a position to the bits of that element of `rank`'s input, or of the result when
/// `rank` is `Origin::reduction`. Each choice is its own instantiation, so that the loops in `use` hold no dispatch.
template <class Use>
ROLLCALL_SHARED void with_elements(const Pattern& pattern, std::int32_t rank, const Use& use) {
    const std::uint32_t owner = rank == Origin::reduction ? 0 : rank;
    const auto use_input = [&](const auto& data) { use([&](std::uint64_t position) { return data.input(position); }); };
    const auto use_either = [&](const auto& data) {
        if (rank != Origin::reduction) return use_input(data);
        use([&](std::uint64_t position) { return data.result(position); });
    };
    with_format(pattern.type, [&](auto format) {
        using Format = decltype(format);
        using Sum = std::conditional_t<Format::is_float, FloatSum<Format>, IntegerSum<Format>>;
        using Average = std::conditional_t<Format::is_float, FloatAverage<Format>, IntegerAverage<Format>>;
        switch (pattern.op) {
            case ReduceOp::none: return use_input(Moved<Integer<typename Format::Bits>>(pattern, owner));
            case ReduceOp::sum:
            case ReduceOp::mulsum: return use_either(Sum(pattern, owner));
            case ReduceOp::prod: return use_either(Product<Format>(pattern, owner));
            case ReduceOp::max:
            case ReduceOp::min: return use_either(Extreme<Format>(pattern, owner));
            case ReduceOp::avg: return use_either(Average(pattern, owner));
        }
    });
}

}  // namespace rollcall::kernels
