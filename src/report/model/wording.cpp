#include "report/model/wording.hpp"

#include <fmt/ranges.h>

#include <cmath>

namespace rollcall::reports {
namespace {

constexpr const char* no_figure = "–";

std::string with_commas(std::string digits) {
    for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
    return digits;
}

}  // namespace

std::string figure_text(double value) {
    if (!std::isfinite(value)) return no_figure;
    if (value >= 999.95 && value < 1e15) return with_commas(fmt::format("{:.0f}", value));
    if (value >= 1e-7 && value < 1e-4) return fmt::format("{:.7f}", value);
    return fmt::format("{:.4g}", value);
}

std::string with_unit(double value, std::string_view unit) {
    return std::isfinite(value) ? fmt::format("{} {}", figure_text(value), unit) : no_figure;
}

std::string rate_text(double busbw) { return with_unit(busbw, "GB/s"); }

std::string time_text(double time_us) {
    if (time_us >= 1e6) return with_unit(time_us / 1e6, "s");
    return time_us >= 1e3 ? with_unit(time_us / 1e3, "ms") : with_unit(time_us, "µs");
}

std::string elapsed_text(double seconds) {
    if (std::isnan(seconds) || seconds < 120 || seconds >= 1e15) return with_unit(std::round(seconds * 100) / 100, "s");
    const bool in_hours = seconds >= 7'200;
    const auto parts = std::llround(in_hours ? seconds / 60 : seconds);
    const std::string whole = fmt::format("{} {}", parts / 60, in_hours ? "h" : "min");
    return parts % 60 == 0 ? whole : fmt::format("{} {} {}", whole, parts % 60, in_hours ? "min" : "s");
}

std::string change_text(double value, double base) {
    const double percent = base > 0 ? 100 * (value / base - 1) : NAN;
    return std::isfinite(percent) ? fmt::format("{:+.1f}%", percent) : no_figure;
}

std::string amount_text(std::size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", with_commas(std::to_string(count)), noun, count == 1 ? "" : "s");
}

std::string date_text(const std::string& started) {
    if (!unix_time_of(started)) return started.empty() ? "undated" : started;
    return fmt::format("{} {} UTC", started.substr(0, 10), started.substr(11, 5));
}

std::string case_text(const std::string& dtype, const std::string& op, int root) {
    std::string text = dtype.empty() ? "unknown type" : dtype;
    if (!op.empty() && op != "none") text += " " + op;
    return root < 0 ? text : fmt::format("{}, root {}", text, root);
}

std::string size_text(const Shape& shape) {
    std::vector<std::string> parts;
    if (shape.ranks > 0) parts.push_back(amount_text(shape.ranks, "rank"));
    if (shape.ranks > 0 && shape.hosts > 0) parts.back() += " on " + amount_text(shape.hosts, "host");
    if (!shape.backend.empty()) parts.push_back(shape.backend);
    if (!shape.split.empty()) parts.push_back("split by " + shape.split);
    if (!shape.workload.empty()) parts.push_back("workload " + shape.workload);
    if (!shape.load.empty()) parts.push_back(fmt::format("beside {} products", shape.load));
    return fmt::format("{}", fmt::join(parts, ", "));
}

std::string limit_status_text(LimitStatus status) {
    return status == LimitStatus::met ? "met" : std::string(name_of(status));
}

}  // namespace rollcall::reports
