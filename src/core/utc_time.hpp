#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rollcall {

/// As `Run::started` holds it; empty for none.
std::string format_utc(std::optional<std::int64_t> unix_time_s);

}  // namespace rollcall
