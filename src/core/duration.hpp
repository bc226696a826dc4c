#pragma once

#include <string>
#include <string_view>

namespace rollcall {

/// Reads `90`, `90s`, `30m`, `1.5h`, `2d`, `1h30m` or `8:00:00` as seconds, above 0. Throws UsageError.
double parse_duration_s(std::string_view text);

/// `7:59:03`.
std::string format_duration(double seconds);

}  // namespace rollcall
