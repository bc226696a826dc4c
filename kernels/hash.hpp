#pragma once

#include "kernels/lanes.hpp"

namespace rollcall::kernels {

/// A seed that depends on every bit of `seed` and of `value`.
ROLLCALL_HOST_DEVICE std::uint64_t mix_seed(std::uint64_t seed, std::uint64_t value) {
    std::uint64_t x = seed + (value + 1) * 0x9e3779b97f4a7c15U;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
}

/// Words are numbered from the start of a rank's data, and so many share a key. The hash is too short to part words
/// whose numbers differ only in high bits, and a new key does that at no cost to a loop, which never runs past an era.
constexpr std::uint32_t words_per_block = 1U << 18;

/// Streams of one seed are unrelated. Ranks number theirs from 0, so the one that they share is -1.
struct Keys {
    ROLLCALL_HOST_DEVICE Keys(std::uint64_t seed, std::int64_t stream, std::uint64_t block)
        : of_stream(mix_seed(seed, static_cast<std::uint64_t>(stream))), of_block(mix_seed(of_stream, block)) {}

    std::uint64_t of_stream, of_block;
};

/// Random bits for each word, in any order. A word is known by its angle, which goes round a circle of 2^32 in steps of
/// the golden ratio. So a loop gets the hash's first multiplication for the price of an addition.
template <class Format>
class WordHash {
public:
    using Word = typename Format::Word;

    /// From one word's angle to the next. It is odd, so no angle comes twice in an era.
    static constexpr std::uint32_t step = 0x9e3779b9U;

    ROLLCALL_HOST_DEVICE explicit WordHash(const Keys& keys)
        : start_(static_cast<std::uint32_t>(keys.of_stream)), key_(static_cast<Word>(keys.of_block | 1)) {}

    ROLLCALL_HOST_DEVICE std::uint32_t counter_of(std::uint32_t word) const { return word * step + start_; }

    /// The key goes in halfway, so that no stream is a shifted copy of another. A word of 64 bits has its angle in both
    /// halves, and they differ by the key.
    template <class W>
    ROLLCALL_HOST_DEVICE W at(W counter) const {
        const auto fold = [](auto x) { return x ^ x >> 16; };
        if constexpr (Format::is_float && Format::width == 32) {
            // The last fold is one to one, so it would make no two elements differ that do not already.
            return fold(counter) * key_;
        } else if constexpr (sizeof(Word) == 4) {
            return fold(fold(counter) * key_);
        } else {
            return by_32_bits(by_32_bits(counter, fold) ^ key_, [&](auto x) { return fold(x * 0x85ebca6bU); });
        }
    }

private:
    std::uint32_t start_;
    Word key_;
};

/// Makes other random bits from a word's noise, at less cost than a second hash.
class Rehash {
public:
    /// Gives only zeros.
    Rehash() = default;
    ROLLCALL_HOST_DEVICE explicit Rehash(std::uint32_t factor) : factor_(factor) {}
    ROLLCALL_HOST_DEVICE Rehash(std::uint64_t seed, std::uint32_t index)
        : factor_(static_cast<std::uint32_t>(mix_seed(seed, index)) | 1) {}

    /// For the border below rank `index`, in a telescope that begins and ends with zero.
    static ROLLCALL_HOST_DEVICE Rehash between(std::uint64_t seed, std::uint32_t index, std::uint32_t ranks) {
        return index == 0 || index == ranks ? Rehash() : Rehash(seed, index);
    }

    /// Only the high bits of each 32 are well mixed.
    template <class W>
    ROLLCALL_HOST_DEVICE W high_bits(W noise) const {
        return by_32_bits(noise, [&](auto x) { return x * factor_; });
    }

    /// The high bits of each element are well mixed.
    template <class Format, class W>
    ROLLCALL_HOST_DEVICE W leading_bits(W noise) const {
        const W bits = high_bits(noise);
        return Format::lanes == 1 ? bits : bits ^ bits >> 16;
    }

private:
    std::uint32_t factor_ = 0;
};

/// Gives each element to one rank. As many ranks as a word has lanes share an arc of the circle, and split the words
/// whose angle is on it. So any 3 * `ranks` elements in a row reach every rank.
template <class Format>
class ElementOwners {
public:
    ROLLCALL_HOST_DEVICE ElementOwners(std::uint32_t rank, std::uint32_t ranks) {
        constexpr std::uint32_t lanes = Format::lanes;
        const std::uint32_t first = rank / lanes * lanes;
        const std::uint32_t arc = ~0U / ((ranks + lanes - 1) / lanes);
        const std::uint32_t begin = arc * (rank / lanes);
        // Half a turn makes a signed comparison, which is all that AVX2 has, an unsigned one.
        constexpr std::uint32_t half = 1U << 31;
        turn_ = half - begin;
        last_ = half + (first + lanes >= ranks ? ~begin : arc - 1);
        // The last arc may have fewer ranks, which then take several lanes each.
        ROLLCALL_NO_UNROLL
        for (std::uint32_t lane = rank - first; lane < lanes; lane += max_of(1U, min_of(lanes, ranks - first))) {
            other_lanes_ ^= static_cast<std::uint32_t>(typename Format::Bits(~0U)) << lane * Format::width;
        }
    }

    /// A mask of the elements that are not this rank's.
    template <class W>
    ROLLCALL_HOST_DEVICE W others(W counter) const {
        return by_32_bits(counter, [&]<class V>(V x) {
            const V elsewhere = exceeds(x + turn_, V{} + last_);
            if constexpr (Format::lanes == 1) {
                return elsewhere;
            } else {
                return elsewhere | rotate(other_lanes_, x & (32 - Format::width));
            }
        });
    }

private:
    std::uint32_t turn_, last_;
    std::uint32_t other_lanes_ = ~0U;
};

}  // namespace rollcall::kernels
