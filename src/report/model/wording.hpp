#pragma once

#include <string_view>

#include "core/utc_time.hpp"
#include "report/model/run_summary.hpp"

// Figures and runs in words, the same in every format. A figure that is not finite is shown as a dash.

namespace rollcall::reports {

/// Four significant digits, and no exponent for any likely value: `0.01234`, `481.2`, `12,346`.
std::string figure_text(double value);

/// `612.3 TFLOP/s`.
std::string with_unit(double value, std::string_view unit);

/// `481.2 GB/s`.
std::string rate_text(double busbw);

/// `12.5 µs`, `3.21 ms`, `1.5 s`.
std::string time_text(double time_us);

/// `12.5 s`, `3 min 20 s` or `26 h 5 min`.
std::string elapsed_text(double seconds);

/// `+3.1%`: how far `value` is from `base`.
std::string change_text(double value, double base);

/// `4,096 ranks`.
std::string amount_text(std::size_t count, std::string_view noun);

/// `2026-01-31 12:00 UTC`, or `undated`.
std::string date_text(const std::string& started);

/// `float sum, root 0`.
std::string case_text(const std::string& dtype, const std::string& op, int root);

/// `16 ranks on 2 hosts, nccl`, without the parts that are not known.
std::string size_text(const Shape& shape);

/// `no limit`, `met`, `missed` or `not judged`.
std::string limit_status_text(LimitStatus status);

}  // namespace rollcall::reports
