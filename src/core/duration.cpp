#include "core/duration.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

constexpr double longest_duration_s = 366 * 86400.0;

std::optional<double> seconds_in(std::string_view text) {
    constexpr std::pair<std::string_view, double> units[] = {
        {"d", 86400}, {"h", 3600}, {"min", 60}, {"m", 60}, {"s", 1}};
    double seconds = 0;
    for (const auto& [unit, length] : units) {
        const std::size_t end = text.find_first_not_of("0123456789. ");
        if (end == std::string_view::npos || !text.substr(end).starts_with(unit)) continue;
        const auto number = to_number<double>(trim(text.substr(0, end)));
        if (!number) return std::nullopt;
        seconds += *number * length;
        text.remove_prefix(end + unit.size());
    }
    return text.empty() ? std::optional(seconds) : std::nullopt;
}

}  // namespace

double parse_duration_s(std::string_view text) {
    std::string normalized = to_lower(trim(text));
    // One colon could be hours and minutes or minutes and seconds, so two are required.
    if (std::ranges::count(normalized, ':') == 2) {
        normalized[normalized.find(':')] = 'h';
        normalized[normalized.find(':')] = 'm';
        normalized += 's';
    }
    const auto seconds = seconds_in(to_number<double>(normalized) ? normalized + "s" : normalized);
    if (seconds && *seconds > 0 && *seconds <= longest_duration_s) return *seconds;
    throw UsageError(fmt::format(
        "'{}' is not a duration above 0 and up to one year. Write it like 90s, 30m, 1h30m or 8:00:00.", text));
}

std::string format_duration(double seconds) {
    const long whole = std::lround(seconds);
    return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace rollcall
