#include "runner/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

template <class Integer>
Integer integer_between(const std::string& text, Integer least, Integer most) {
    const auto number = to_integer<Integer>(trim(text));
    if (number && *number >= least && *number <= most) return *number;
    throw UsageError(fmt::format("'{}' is not a whole number from {} to {}.", text, least, most));
}

}  // namespace

int whole_number(const std::string& text, int least, int most) { return integer_between(text, least, most); }

std::uint64_t seed_number(const std::string& text) {
    return integer_between<std::uint64_t>(text, 0, std::numeric_limits<std::uint64_t>::max());
}

double real_number(const std::string& text, double most) {
    const auto number = to_number<double>(trim(text));
    if (number && *number >= 0 && *number <= most) return *number;
    throw UsageError(most < std::numeric_limits<double>::max()
                         ? fmt::format("'{}' is not a number from 0 to {:g}.", text, most)
                         : fmt::format("'{}' is not a number of 0 or more.", text));
}

double limit(const std::string& text) {
    const auto number = to_number<double>(trim(text));
    if (number && std::isfinite(*number) && *number >= 0) return *number;
    throw UsageError(fmt::format("'{}' is not a limit. Give a positive number with no unit, such as 12.5.", text));
}

std::size_t index_among(const std::string& text, const std::vector<std::string>& names) {
    const auto found = std::ranges::find(names, to_lower(text));
    if (found == names.end()) throw UsageError(fmt::format("'{}' is not one of {}.", text, list_of(names)));
    return found - names.begin();
}

std::filesystem::path file_name(const std::string& text) {
    if (text.empty()) throw UsageError("the file name is empty.");
    return text;
}

}  // namespace rollcall
