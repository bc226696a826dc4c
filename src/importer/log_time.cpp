#include "importer/log_time.hpp"

#include <chrono>
#include <ctime>
#include <string>

#include "importer/scanner.hpp"

namespace rollcall {
namespace {

bool is_real_day(const std::tm& fields) {
    const std::chrono::year year(fields.tm_year + 1900);
    return year >= std::chrono::year(1970) && year < std::chrono::year(9999) &&
           (year / (fields.tm_mon + 1) / fields.tm_mday).ok();
}

}  // namespace

std::optional<std::int64_t> read_log_time(std::string_view text, bool is_utc) {
    const std::string terminated(text);
    for (const char* format : {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d",
                               "%a %b %d %H:%M:%S %Y"}) {
        std::tm fields{.tm_isdst = -1};
        const char* const rest = strptime(terminated.c_str(), format, &fields);
        if (rest == nullptr || !is_real_day(fields)) continue;
        Scanner zone(rest);
        if (zone.take(".") || zone.take(",")) zone.take_any(Scanner::digits);
        if (zone.rest().empty()) return is_utc ? timegm(&fields) : std::mktime(&fields);

        std::tm offset{};
        const std::string zone_text(zone.rest());
        const char* const end = strptime(zone_text.c_str(), "%z", &offset);
        if (end != nullptr && *end == '\0') return timegm(&fields) - offset.tm_gmtoff;
    }
    return std::nullopt;
}

}  // namespace rollcall
