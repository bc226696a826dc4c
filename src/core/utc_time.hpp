#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rollcall {

/// `2026-01-31T12:00:00Z`, the format of `Run::started`. Empty when there is no time.
std::string format_utc(std::optional<std::int64_t> unix_time_s);

/// The reverse. Nothing for any other text.
std::optional<std::int64_t> unix_time_of(const std::string& utc);

}  // namespace rollcall
