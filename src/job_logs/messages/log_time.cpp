#include "job_logs/messages/log_time.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>

#include "core/text.hpp"

namespace rollcall::job_logs {
namespace {

constexpr std::array<std::string_view, 12> month_names = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                                          "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};

/// Takes the digits off the end of `text`, and the character before them. Returns 0 if there are none.
int take_date_field(std::string_view& text) {
    const std::size_t start = text.find_last_not_of("0123456789") + 1;
    const int number = to_number<int>(text.substr(start)).value_or(0);
    text = text.substr(0, start == 0 ? 0 : start - 1);
    return number;
}

/// `before` ends with the date, and `after` follows the time.
std::optional<LogTime> date_around(std::string_view before, std::string_view after) {
    std::string_view rest = before;
    LogTime time{.day = take_date_field(rest)};
    const char separator = before.empty() ? ' ' : before[rest.size()];
    if (separator == '-') {
        time.month = take_date_field(rest);
        time.year = take_date_field(rest);
    } else if (separator == ' ') {
        const auto* const name =
            std::ranges::find_if(month_names, [&](std::string_view month) { return trim(rest).ends_with(month); });
        time.month = static_cast<int>(name - month_names.begin()) + 1;
        if (after.starts_with(' ') && after.find(']') == 5) time.year = to_number<int>(after.substr(1, 4)).value_or(0);
    } else {
        time.month = time.day / 100;
        time.day %= 100;
    }
    const bool is_valid = time.month >= 1 && time.month <= 12 && time.day >= 1 && time.day <= 31 && time.year <= 9999;
    return is_valid ? std::optional(time) : std::nullopt;
}

std::int64_t unix_seconds(const LogTime& time, int year) {
    using namespace std::chrono;
    const sys_days date = year_month_day(std::chrono::year(year), month(time.month), day(time.day));
    return sys_seconds(date).time_since_epoch().count() + time.second;
}

}  // namespace

std::optional<LogTime> log_time_in(std::string_view text) {
    for (std::size_t at = text.find(':', 3); at != std::string_view::npos && at + 6 <= text.size();
         at = text.find(':', at + 1)) {
        const auto hour = to_number<std::uint8_t>(text.substr(at - 2, 2));
        const auto minute = to_number<std::uint8_t>(text.substr(at + 1, 2));
        const auto second = to_number<std::uint8_t>(text.substr(at + 4, 2));
        if (!hour || !minute || !second || text[at + 3] != ':') continue;
        auto time = date_around(text.substr(0, at - 3), text.substr(at + 6));
        if (!time) continue;
        time->second = (*hour * 3600) + (*minute * 60) + *second;
        return time;
    }
    return std::nullopt;
}

LogTime log_time_of(std::int64_t unix_time_s) {
    using namespace std::chrono;
    const sys_seconds time{seconds(unix_time_s)};
    const year_month_day date(floor<days>(time));
    return {static_cast<int>(date.year()), static_cast<int>(static_cast<unsigned>(date.month())),
            static_cast<int>(static_cast<unsigned>(date.day())), static_cast<int>((time - floor<days>(time)).count())};
}

std::int64_t seconds_between(LogTime from, LogTime to) {
    if (from.year != 0 && to.year != 0) return unix_seconds(to, to.year) - unix_seconds(from, from.year);
    if (to.year != 0) return -seconds_between(to, from);
    const bool has_leap_day = (from.month == 2 && from.day == 29) || (to.month == 2 && to.day == 29);
    if (from.year == 0) from.year = has_leap_day ? 2024 : 2026;
    const auto in_year = [&](int year) { return unix_seconds(to, year) - unix_seconds(from, from.year); };
    return std::min({in_year(from.year - 1), in_year(from.year), in_year(from.year + 1)},
                    [](std::int64_t one, std::int64_t other) { return std::abs(one) < std::abs(other); });
}

}  // namespace rollcall::job_logs
