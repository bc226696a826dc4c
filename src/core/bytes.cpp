#include "core/bytes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

std::optional<std::uint64_t> unit_bytes(const std::string& unit) {
    if (unit.empty() || unit == "b") return 1;
    const auto power = std::string_view("kmgt").find(unit.front());
    const std::string rest = unit.substr(1);
    if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) return std::nullopt;
    return KiB << (10 * power);
}

}  // namespace

std::uint64_t parse_bytes(std::string_view text) {
    const std::string_view trimmed = trim(text);
    const char* const end = trimmed.data() + trimmed.size();
    long double number = 0;
    const auto [rest, error] = std::from_chars(trimmed.data(), end, number);
    const auto unit = unit_bytes(to_lower(trim({rest, end})));

    if (error == std::errc::invalid_argument || !unit || number != number) {
        throw UsageError(fmt::format("'{}' is not a size. Write it like 4096, 64K, 1.5M or 16GiB.", text));
    }
    if (trimmed.starts_with('-')) throw UsageError(fmt::format("the size '{}' is negative.", text));
    const long double bytes = number * static_cast<long double>(*unit);
    if (error == std::errc::result_out_of_range || bytes > static_cast<long double>(max_size_bytes)) {
        throw UsageError(fmt::format("the size '{}' is too large. The maximum is 2^60 bytes.", text));
    }
    const auto whole = static_cast<std::uint64_t>(bytes);
    if (*unit == 1 && static_cast<long double>(whole) != bytes) {
        throw UsageError(fmt::format("the size '{}' is not a whole number of bytes. Is a unit missing?", text));
    }
    return whole;
}

std::string format_bytes(std::uint64_t bytes) {
    constexpr std::string_view units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    auto value = static_cast<double>(bytes);
    int unit = 0;
    while (value >= 1024) {
        value /= 1024;
        ++unit;
    }
    return fmt::format("{:.4g} {}", value, units[unit]);
}

}  // namespace rollcall
