#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// Ranges of numbers, for lists of ranks and lists of hosts.

namespace rollcall {

/// A list in a message is cut after this many terms.
constexpr std::size_t max_range_terms = 24;

struct NumberRange {
    std::int64_t first = 0;
    std::int64_t last = 0;
    std::size_t digits = 1;  ///< numbers are padded with zeros to this width

    std::int64_t size() const { return last - first + 1; }
    std::string format_number(std::int64_t number) const;
    /// `7`, `08-15`.
    std::string text() const;
};

struct RangeTerm {
    std::string text;
    std::int64_t numbers = 0;  ///< how many numbers `text` covers
};

/// Returns one term for each range. More than eight evenly spaced ranges of one length share a single term, such as
/// `0-7,16-23,...,240-247`.
std::vector<RangeTerm> terms_for(std::span<const NumberRange> ranges);

}  // namespace rollcall
