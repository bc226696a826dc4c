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

/// A rank's data is cut into blocks of this many words, and each block has its own hash key. The hash is too weak to
/// separate words whose indices differ only in high bits. A new key does that, and costs nothing inside a loop.
constexpr std::uint32_t words_per_block = 1U << 18;

/// The random streams of one seed are independent. Stream r belongs to rank r, and stream -1 is shared by all ranks.
struct Keys {
    ROLLCALL_HOST_DEVICE Keys(std::uint64_t seed, std::int64_t stream, std::uint64_t block)
        : of_stream(mix_seed(seed, static_cast<std::uint64_t>(stream))), of_block(mix_seed(of_stream, block)) {}

    std::uint64_t of_stream, of_block;
};

/// Random bits for each word, computed in any order. The hash's input is a Weyl counter: the word's index times an odd
/// constant, modulo 2^32. A loop can therefore replace the hash's first multiplication by an addition.
template <class Format>
class WordHash {
public:
    using Word = typename Format::Word;

    /// From one word's counter to the next. It is odd, so no counter value repeats within a block.
    static constexpr std::uint32_t step = 0x9e3779b9U;

    ROLLCALL_HOST_DEVICE explicit WordHash(const Keys& keys)
        : start_(static_cast<std::uint32_t>(keys.of_stream)), key_(static_cast<Word>(keys.of_block | 1)) {}

    ROLLCALL_HOST_DEVICE std::uint32_t counter_of(std::uint32_t word) const { return word * step + start_; }

    /// The key goes in halfway, so that no stream is a shifted copy of another. A word of 64 bits has its counter in
    /// both halves, and they differ by the key.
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

/// Makes other random bits from a word's hash, at less cost than a second hash.
class Rehash {
public:
    /// Gives only zeros.
    Rehash() = default;
    ROLLCALL_HOST_DEVICE explicit Rehash(std::uint32_t factor) : factor_(factor) {}
    ROLLCALL_HOST_DEVICE Rehash(std::uint64_t seed, std::uint32_t index)
        : factor_(static_cast<std::uint32_t>(mix_seed(seed, index)) | 1) {}

    /// The term between ranks `index` - 1 and `index` of a telescoping sum. The first and last terms are zero.
    static ROLLCALL_HOST_DEVICE Rehash between(std::uint64_t seed, std::uint32_t index, std::uint32_t ranks) {
        return index == 0 || index == ranks ? Rehash() : Rehash(seed, index);
    }

    /// Only the high bits of each 32 are well mixed.
    template <class W>
    ROLLCALL_HOST_DEVICE W high_bits(W hash) const {
        return by_32_bits(hash, [&](auto x) { return x * factor_; });
    }

    /// The high bits of each element are well mixed.
    template <class Format, class W>
    ROLLCALL_HOST_DEVICE W leading_bits(W hash) const {
        const W bits = high_bits(hash);
        return Format::lanes == 1 ? bits : bits ^ bits >> 16;
    }

private:
    std::uint32_t factor_ = 0;
};

/// Assigns each element to one rank. The counter's range is cut into intervals, and the ranks that share an interval
/// take one lane each of the words in it. Any 3 * `ranks` consecutive elements include one of every rank.
template <class Format>
class ElementOwners {
public:
    ROLLCALL_HOST_DEVICE ElementOwners(std::uint32_t rank, std::uint32_t ranks) {
        constexpr std::uint32_t lanes = Format::lanes;
        const std::uint32_t first = rank / lanes * lanes;
        const std::uint32_t interval = ~0U / ((ranks + lanes - 1) / lanes);
        const std::uint32_t begin = interval * (rank / lanes);
        // AVX2 compares only signed numbers. Adding 2^31 to both sides gives the unsigned comparison.
        constexpr std::uint32_t half = 1U << 31;
        offset_ = half - begin;
        last_ = half + (first + lanes >= ranks ? ~begin : interval - 1);
        // The last interval may have fewer ranks, which then take several lanes each.
        ROLLCALL_NO_UNROLL
        for (std::uint32_t lane = rank - first; lane < lanes; lane += max_of(1U, min_of(lanes, ranks - first))) {
            other_lanes_ ^= static_cast<std::uint32_t>(typename Format::Bits(~0U)) << lane * Format::width;
        }
    }

    /// A mask of the elements that are not this rank's.
    template <class W>
    ROLLCALL_HOST_DEVICE W others(W counter) const {
        return by_32_bits(counter, [&]<class V>(V x) {
            const V elsewhere = exceeds(x + offset_, V{} + last_);
            if constexpr (Format::lanes == 1) {
                return elsewhere;
            } else {
                return elsewhere | rotate(other_lanes_, x & (32 - Format::width));
            }
        });
    }

private:
    std::uint32_t offset_, last_;
    std::uint32_t other_lanes_ = ~0U;
};

}  // namespace rollcall::kernels
