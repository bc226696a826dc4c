#pragma once

#include "kernels/portable.hpp"

namespace rollcall::kernels {

/// A seed that depends on every bit of `seed` and of `value`.
ROLLCALL_SHARED std::uint64_t stir(std::uint64_t seed, std::uint64_t value) {
    std::uint64_t x = seed + (value + 1) * 0x9e3779b97f4a7c15U;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
}

/// `bits`, read as a fraction of 2^32, times `range`.
ROLLCALL_SHARED std::uint32_t scale_to(std::uint32_t bits, std::uint32_t range) {
    return static_cast<std::uint32_t>(std::uint64_t{bits} * range >> 32);
}

/// Random bits for each position, in any order. It uses only 32-bit multiplies, which GPUs and SIMD units do quickly.
class Noise {
public:
    /// Streams of one seed are unrelated. Ranks number theirs from 0, so the others count down from -1.
    ROLLCALL_SHARED Noise(std::uint64_t seed, std::int64_t stream) {
        const std::uint64_t key = stir(seed, static_cast<std::uint64_t>(stream));
        first_key_ = static_cast<std::uint32_t>(key);
        second_key_ = static_cast<std::uint32_t>(key >> 32);
    }

    template <class Word = std::uint32_t>
    ROLLCALL_SHARED Word at(std::uint64_t position) const {
        const std::uint32_t low = mix(position, first_key_, second_key_);
        if constexpr (sizeof(Word) == 8) {
            return Word{mix(position, second_key_, first_key_)} << 32 | low;
        } else {
            return low;
        }
    }

    /// One of `ranks`. Steps of the golden ratio visit every rank within any 3 * `ranks` positions in a row.
    ROLLCALL_SHARED std::uint32_t pick(std::uint64_t position, std::uint32_t ranks) const {
        return scale_to(static_cast<std::uint32_t>(position) * golden + first_key_, ranks);
    }

private:
    static constexpr std::uint32_t golden = 0x9e3779b9U;

    // The second key goes in halfway, so that no stream is a shifted copy of another.
    static ROLLCALL_SHARED std::uint32_t mix(std::uint64_t position, std::uint32_t first, std::uint32_t second) {
        std::uint32_t x = static_cast<std::uint32_t>(position) + first;
        x = (x ^ x >> 16) * 0x85ebca6bU;
        x = (x ^ x >> 13 ^ (second + static_cast<std::uint32_t>(position >> 32) * golden)) * 0xc2b2ae35U;
        return x ^ x >> 16;
    }

    std::uint32_t first_key_;
    std::uint32_t second_key_;
};

}  // namespace rollcall::kernels
