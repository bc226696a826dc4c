#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace rollcall {

/// Reads `2026-01-31`, `2026-01-31 12:00`, `2026-01-31T12:00:00.5+01:00` or `Sat Jan 31 12:00:00 2026`. A time without
/// a zone is local time, unless `is_utc` is set.
std::optional<std::int64_t> read_log_time(std::string_view text, bool is_utc = false);

}  // namespace rollcall
