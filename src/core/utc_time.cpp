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

}  // namespace rollcall
