#include "core/utc_time.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <ctime>

namespace rollcall {

std::string format_utc(std::optional<std::int64_t> unix_time_s) {
    const std::time_t time = unix_time_s.value_or(0);
    std::tm fields{};
    if (!unix_time_s || gmtime_r(&time, &fields) == nullptr) return "";
    return fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", fields);
}

std::optional<std::int64_t> unix_time_of(const std::string& utc) {
    std::tm fields{};
    const char* const end = strptime(utc.c_str(), "%Y-%m-%dT%H:%M:%SZ", &fields);
    if (utc.size() != 20 || end != utc.c_str() + utc.size()) return std::nullopt;
    return timegm(&fields);
}

}  // namespace rollcall
