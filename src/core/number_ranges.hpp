#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// What lists of ranks and lists of hosts share.

namespace rollcall {

/// A list for people is cut after this many terms.
constexpr std::size_t max_range_terms = 24;

struct NumberRange {
    std::int64_t first = 0;
    std::int64_t last = 0;
    std::size_t digits = 1;  ///< its numbers are padded with zeros to this many

    std::int64_t size() const { return last - first + 1; }
    std::string format_number(std::int64_t number) const;
    /// `7`, `08-15`.
    std::string text() const;
};

struct RangeTerm {
    std::string text;
    std::int64_t numbers = 0;  ///< how many it stands for
};

/// A term for each range, but one for more than eight that are as long and evenly spaced: `0-7,16-23,...,240-247`.
std::vector<RangeTerm> terms_for(std::span<const NumberRange> ranges);

}  // namespace rollcall
