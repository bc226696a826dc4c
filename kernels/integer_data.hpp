#pragma once

#include "kernels/formats.hpp"
#include "kernels/noise.hpp"
#include "kernels/pattern.hpp"

// Test data for sums of integers. As everywhere, `input` is one rank's element and `result` is the reduction's.

namespace rollcall::kernels {

/// Sum and mulsum. Rank r gives 2(g(r+1) - g(r)) + 1 for a hash g, so the sum telescopes. Every term is odd, so
/// leaving one out or counting it twice changes every element.
template <class Format>
class IntegerSum {
public:
    using Bits = typename Format::Bits;
    using Word = typename Format::Word;

    ROLLCALL_SHARED IntegerSum(const Pattern& pattern, std::uint32_t rank)
        : below_(pattern.seed, rank),
          above_(pattern.seed, rank + 1),
          first_(pattern.seed, 0),
          last_(pattern.seed, pattern.ranks),
          ranks_(pattern.ranks),
          negate_(pattern.op == ReduceOp::mulsum && mulsum_scalar(false, rank) < 0) {}

    ROLLCALL_SHARED Bits input(std::uint64_t position) const {
        const Word term = 2 * (above_.at<Word>(position) - below_.at<Word>(position)) + 1;
        return Bits(negate_ ? -term : term);
    }

    ROLLCALL_SHARED Bits result(std::uint64_t position) const {
        return Bits(2 * (last_.at<Word>(position) - first_.at<Word>(position)) + ranks_);
    }

private:
    Noise below_, above_, first_, last_;
    std::uint32_t ranks_;
    bool negate_;
};

/// The sum's data, but where the quotient would be zero, which tells nothing, rank 0 moves the sum to the end of the
/// type's range.
template <class Format>
class IntegerAverage {
public:
    using Bits = typename Format::Bits;
    using Word = typename Format::Word;

    ROLLCALL_SHARED IntegerAverage(const Pattern& pattern, std::uint32_t rank)
        : sum_(pattern, rank),
          ranks_(pattern.ranks),
          adjusts_(rank == 0),
          is_signed_(is_signed_integer(pattern.type)) {}

    ROLLCALL_SHARED Bits input(std::uint64_t position) const {
        const Bits term = sum_.input(position);
        if (!adjusts_) return term;
        const Bits sum = sum_.result(position);
        return Bits(Word{term} + adjusted(sum) - sum);
    }

    ROLLCALL_SHARED Bits result(std::uint64_t position) const {
        return divide<Format>(adjusted(sum_.result(position)), ranks_, is_signed_);
    }

private:
    ROLLCALL_SHARED Bits adjusted(Bits sum) const {
        const Bits magnitude = is_signed_ ? lesser(sum, Bits(-Word{sum})) : sum;
        return magnitude >= ranks_ ? sum : Bits(is_signed_ ? Format::sign_bit : ~Word{0});
    }

    IntegerSum<Format> sum_;
    std::uint32_t ranks_;
    bool adjusts_;
    bool is_signed_;
};

}  // namespace rollcall::kernels
