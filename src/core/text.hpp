#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rollcall {

std::string to_lower(std::string_view text);
std::string_view trim(std::string_view text);

/// Returns one piece more than there are separators, so some pieces may be empty.
std::vector<std::string> split_text(std::string_view text, char separator);

/// Returns nothing unless the whole of `text` is a decimal number that fits in `Number`.
template <class Number>
std::optional<Number> to_number(std::string_view text) {
    Number value{};
    const char* const end = text.data() + text.size();
    const auto [rest, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc{} || rest != end) return std::nullopt;
    return value;
}

/// The same for an integer that may also be written as `0x1f` or `0b101`.
template <class Integer>
std::optional<Integer> to_integer(std::string_view text) {
    const std::string prefix = to_lower(text.substr(0, 2));
    if (prefix != "0x" && prefix != "0b") return to_number<Integer>(text);
    Integer value{};
    const char* const end = text.data() + text.size();
    const auto [rest, error] = std::from_chars(text.data() + 2, end, value, prefix == "0x" ? 16 : 2);
    if (error != std::errc{} || rest != end || text[2] == '-') return std::nullopt;
    return value;
}

/// The two sides of `KEY=VALUE`. Throws UsageError.
std::pair<std::string, std::string> split_assignment(std::string_view text);

/// Returns `allreduce` for `allreduce`, `all_reduce_perf` or `allreduce_test`.
std::string canonical_test_name(std::string_view text);

/// `1 GPU`, `8 GPUs`.
std::string count_of(std::uint64_t count, std::string_view noun);

/// `0-3,7,9-10`, `0,2,...,62`. A long list is cut, and ends with `and 14 more`.
std::string fold_ranges(std::vector<int> numbers);

/// `a`, `a and b`, `a, b and c`; past `max_names` names, `a, b and 14 more`.
std::string list_of(const std::vector<std::string>& names, std::size_t max_names = 8);

/// A command line that a POSIX shell splits back into `words`.
std::string shell_line(const std::vector<std::string>& words);

/// `text` with its control characters escaped, so that it stays on one line and cannot control a terminal.
std::string one_line(std::string_view text);

}  // namespace rollcall
