#include "core/number_ranges.hpp"

#include <fmt/format.h>

namespace rollcall {
namespace {

constexpr std::size_t max_unabridged_ranges = 8;

/// How many of `ranges`, from the first on, have the same length and spacing.
std::size_t length_of_pattern(std::span<const NumberRange> ranges) {
    const auto follows = [&](std::size_t nth) {
        const NumberRange& range = ranges[nth];
        return range.size() == ranges[0].size() &&
               range.first - ranges[nth - 1].first == ranges[1].first - ranges[0].first &&
               range.format_number(range.first) == ranges[0].format_number(range.first);
    };
    std::size_t length = 1;
    while (length < ranges.size() && follows(length)) ++length;
    return length;
}

}  // namespace

std::string NumberRange::format_number(std::int64_t number) const { return fmt::format("{:0{}}", number, digits); }

std::string NumberRange::text() const {
    return first == last ? format_number(first) : format_number(first) + "-" + format_number(last);
}

std::vector<RangeTerm> terms_for(std::span<const NumberRange> ranges) {
    std::vector<RangeTerm> terms;
    while (!ranges.empty()) {
        const std::size_t length = length_of_pattern(ranges);
        if (length > max_unabridged_ranges) {
            terms.push_back({fmt::format("{},{},...,{}", ranges[0].text(), ranges[1].text(), ranges[length - 1].text()),
                             static_cast<std::int64_t>(length) * ranges[0].size()});
            ranges = ranges.subspan(length);
        } else {
            terms.push_back({ranges[0].text(), ranges[0].size()});
            ranges = ranges.subspan(1);
        }
    }
    return terms;
}

}  // namespace rollcall
