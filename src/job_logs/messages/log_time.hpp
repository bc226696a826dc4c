#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace rollcall::job_logs {

/// A clock's reading, in a time zone that is not known.
struct LogTime {
    int year = 0;  ///< 0 if the log leaves it out, as PyTorch and syslog do
    int month = 1;
    int day = 1;
    int second = 0;  ///< of the day

    auto operator<=>(const LogTime&) const = default;
};

/// The first time in `text`: `E1231 23:59:49`, `2026-12-31T23:59:49`, `Dec 31 23:59:49` or `Dec 31 23:59:49 2026`.
std::optional<LogTime> log_time_in(std::string_view text);

LogTime log_time_of(std::int64_t unix_time_s);

/// Negative if `to` is earlier. A missing year is taken to be the one that brings the two closest.
std::int64_t seconds_between(LogTime from, LogTime to);

}  // namespace rollcall::job_logs
