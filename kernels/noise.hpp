#pragma once

#include "kernels/lanes.hpp"

namespace rollcall::kernels {

/// A seed that depends on every bit of `seed` and of `value`.
ROLLCALL_SHARED std::uint64_t stir(std::uint64_t seed, std::uint64_t value) {
    std::uint64_t x = seed + (value + 1) * 0x9e3779b97f4a7c15U;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
}

/// Words are numbered from the start of a rank's data. So many share their keys, and no loop runs past them, so that a
/// loop needs only 32 bits of the number.
constexpr std::uint64_t words_per_era = std::uint64_t{1} << 32;

/// Streams of one seed are unrelated. Ranks number theirs from 0, so the one that they share is -1.
struct Keys {
    ROLLCALL_SHARED Keys(std::uint64_t seed, std::int64_t stream, std::uint64_t era)
        : of_stream(stir(seed, static_cast<std::uint64_t>(stream))), of_era(stir(of_stream, era)) {}

    std::uint64_t of_stream, of_era;
};

/// Random bits for each word, in any order. A word is known by its angle, which goes round a circle of 2^32 in steps of
/// the golden ratio. So a loop gets the hash's first multiplication for the price of an addition.
template <class Format>
class Noise {
public:
    using Word = typename Format::Word;

    /// From one word's angle to the next. It is odd, so no angle comes twice in an era.
    static constexpr std::uint32_t step = 0x9e3779b9U / Format::lanes | 1;

    ROLLCALL_SHARED explicit Noise(const Keys& keys)
        : start_(static_cast<std::uint32_t>(keys.of_stream)), key_(static_cast<Word>(keys.of_era)) {}

    ROLLCALL_SHARED std::uint32_t angle_of(std::uint32_t word) const { return word * step + start_; }

    /// A word of 64 bits has its angle in both halves. The key goes in halfway, so that no stream is a shifted copy of
    /// another.
    template <class W>
    ROLLCALL_SHARED W at(W angle) const {
        const auto fold = [](auto x) { return x ^ x >> 16; };
        return by_32_bits(by_32_bits(angle, fold) ^ key_, [&](auto x) { return fold(x * 0x85ebca6bU); });
    }

private:
    std::uint32_t start_;
    Word key_;
};

/// Makes other random bits from a word's noise, at less cost than a second hash.
class Remix {
public:
    /// Gives only zeros.
    Remix() = default;
    ROLLCALL_SHARED explicit Remix(std::uint32_t factor) : factor_(factor) {}
    ROLLCALL_SHARED Remix(std::uint64_t seed, std::uint32_t index)
        : factor_(static_cast<std::uint32_t>(stir(seed, index)) | 1) {}

    /// For the border below rank `index`, in a telescope that begins and ends with zero.
    static ROLLCALL_SHARED Remix between(std::uint64_t seed, std::uint32_t index, std::uint32_t ranks) {
        return index == 0 || index == ranks ? Remix() : Remix(seed, index);
    }

    /// Only the high bits of each 32 are well mixed.
    template <class W>
    ROLLCALL_SHARED W high_bits(W noise) const {
        return by_32_bits(noise, [&](auto x) { return x * factor_; });
    }

    template <class W>
    ROLLCALL_SHARED W all_bits(W noise) const {
        return by_32_bits(high_bits(noise), [](auto x) { return x ^ x >> 16; });
    }

    /// The high bits of each element are well mixed.
    template <class Format, class W>
    ROLLCALL_SHARED W leading_bits(W noise) const {
        return Format::lanes == 1 ? high_bits(noise) : all_bits(noise);
    }

private:
    std::uint32_t factor_ = 0;
};

/// Gives each element to one rank. Each rank has an arc of the circle, and a word's lanes lie evenly around it, so any
/// 3 * `ranks` elements in a row reach every rank.
template <class Format>
class Turns {
public:
    ROLLCALL_SHARED Turns(std::uint32_t rank, std::uint32_t ranks)
        : begin_(~0U / ranks * rank), end_(rank + 1 == ranks ? 0 : begin_ + ~0U / ranks) {}

    /// A mask of the elements that are not this rank's.
    template <class W>
    ROLLCALL_SHARED W others(W angle) const {
        return by_32_bits(angle, [&]<class V>(V x) {
            // Half a turn makes a signed comparison, which is all that AVX2 has, an unsigned one.
            constexpr std::uint32_t half = 1U << 31;
            if constexpr (Format::lanes == 1) {
                return exceeds(x + (half - begin_), V{} + (half + end_ - begin_ - 1));
            } else {
                // The lanes from the arc's beginning to its end are a difference of two powers of two.
                const auto lane = [](V at) { return (V{} + 1) << (at >> 27 & (32 - Format::width)); };
                return lane(x + begin_) - lane(x + end_) + exceeds(x + (end_ + half), x + (begin_ + half));
            }
        });
    }

private:
    std::uint32_t begin_, end_;
};

}  // namespace rollcall::kernels
