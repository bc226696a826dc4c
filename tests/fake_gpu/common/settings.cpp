#include "common/settings.hpp"

#include <sysexits.h>

#include <charconv>
#include <cstdlib>

#include "common/diagnostics.hpp"

namespace fake_gpu {

std::optional<std::string_view> setting(const char* name) {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0') return std::nullopt;
    return value;
}

std::uint64_t number_setting(const char* name, std::uint64_t fallback) {
    const auto text = setting(name);
    if (!text) return fallback;
    const auto number = parse_number(*text);
    if (!number) refuse_setting(name, *text);
    return *number;
}

std::uint64_t gpu_setting(const char* name, int physical) {
    std::uint64_t chosen = 0;
    bool first = true;
    for (const auto entry : split(setting(name).value_or("0"), ',')) {
        const auto parts = split(entry, '@');
        const auto figure = parse_number(parts.front());
        const auto index = parse_number(parts.back());
        const bool for_all = std::exchange(first, false) && parts.size() == 1;
        if (!figure || !index || (!for_all && parts.size() != 2)) refuse_setting(name, entry);
        if (for_all || *index == static_cast<std::uint64_t>(physical)) chosen = *figure;
    }
    return chosen;
}

void refuse_setting(const char* name, std::string_view part) {
    complain(name, fmt::format("cannot understand '{}'", part));
    std::_Exit(EX_USAGE);
}

std::optional<std::uint64_t> parse_number(std::string_view text) {
    std::uint64_t number = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, number);
    if (error != std::errc() || stop != end) return std::nullopt;
    return number;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    for (auto cut = text.find(separator); cut != std::string_view::npos; cut = text.find(separator)) {
        parts.push_back(text.substr(0, cut));
        text.remove_prefix(cut + 1);
    }
    parts.push_back(text);
    return parts;
}

}  // namespace fake_gpu
