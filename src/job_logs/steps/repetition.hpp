#pragma once

#include <cstdint>
#include <span>
#include <vector>

// Finds what repeats in a sequence of tokens, each of which stands for a call.

namespace rollcall::job_logs::steps {

using Tokens = std::vector<std::uint64_t>;

/// Adds a value to a token or to the hash of a sequence.
inline std::uint64_t mixed(std::uint64_t hash, std::uint64_t value) {
    hash = (hash ^ value) * 0x9E3779B97F4A7C15 + 1;
    return hash ^ (hash >> 29);
}

/// A stretch in which each token equals the one a period later.
struct Repetition {
    std::size_t begin = 0;
    std::size_t length = 0;
    std::size_t period = 0;  ///< 0 if nothing repeats
};

/// The longest stretch, with its shortest period. A stretch of less than two periods counts only if it is the whole
/// sequence, apart from a start-up, and repeats a token that comes once in a period. A stretch of none but `minor`
/// tokens counts only if there is no other.
Repetition longest_repetition(const Tokens& tokens, const std::vector<bool>& minor, bool has_start_up);

/// Where `pattern` comes in `tokens`, from the left and without overlap.
std::vector<std::size_t> occurrences(std::span<const std::uint64_t> pattern, const Tokens& tokens);

/// The length of the shortest sequence of which `tokens` is a whole number of copies.
std::size_t shortest_period(const Tokens& tokens);

}  // namespace rollcall::job_logs::steps
