#include "core/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "core/errors.hpp"
#include "core/number_ranges.hpp"

namespace rollcall {
namespace {

std::string shell_word(const std::string& word) {
    const auto is_plain = [](unsigned char c) {
        return std::isalnum(c) != 0 || std::string_view("-_./=:,+@%").find(static_cast<char>(c)) != std::string::npos;
    };
    if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
    std::string quoted = "'";
    for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return quoted + "'";
}

}  // namespace

std::string to_lower(std::string_view text) {
    std::string lower(text);
    for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return lower;
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view space = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
    return text.substr(0, text.find_last_not_of(space) + 1);
}

std::pair<std::string, std::string> split_assignment(std::string_view text) {
    const auto equals = text.find('=');
    if (equals == 0 || equals == std::string::npos) throw UsageError(fmt::format("'{}' is not KEY=VALUE.", text));
    return {std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))};
}

std::string canonical_test_name(std::string_view text) {
    std::string name = to_lower(text);
    if (name.ends_with("_test") || name.ends_with("_perf")) name.resize(name.size() - 5);
    std::erase_if(name, [](char letter) { return letter == '_' || letter == '-'; });
    return name;
}

std::string count_of(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string fold_ranges(std::vector<int> numbers) {
    std::ranges::sort(numbers);
    std::vector<NumberRange> ranges;
    for (const int number : numbers) {
        if (ranges.empty() || number > ranges.back().last + 1) ranges.push_back({number, number});
        ranges.back().last = number;
    }
    std::vector<std::string> shown;
    std::int64_t left_out = 0;
    for (const RangeTerm& term : terms_for(ranges)) {
        if (shown.size() < max_range_terms) {
            shown.push_back(term.text);
        } else {
            left_out += term.numbers;
        }
    }
    return fmt::format("{}{}", fmt::join(shown, ","), left_out > 0 ? fmt::format(" and {} more", left_out) : "");
}

std::vector<std::string> split_text(std::string_view text, char separator) {
    std::vector<std::string> pieces;
    for (std::size_t start = 0; start <= text.size(); start += pieces.back().size() + 1)
        pieces.emplace_back(text.substr(start, text.find(separator, start) - start));
    return pieces;
}

std::string list_of(const std::vector<std::string>& names, std::size_t max_names) {
    if (names.size() <= 1) return names.empty() ? "" : names.front();
    const std::size_t before_and = names.size() > max_names ? max_names : names.size() - 1;
    const std::string last = names.size() > max_names ? fmt::format("{} more", names.size() - max_names) : names.back();
    return fmt::format("{} and {}", fmt::join(names.data(), names.data() + before_and, ", "), last);
}

std::string shell_line(const std::vector<std::string>& words) {
    std::string line;
    for (const auto& word : words) line += (line.empty() ? "" : " ") + shell_word(word);
    return line;
}

std::string one_line(std::string_view text) {
    std::string line;
    for (const char c : text) {
        const auto code = static_cast<unsigned char>(c);
        line += code < 0x20 || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, c);
    }
    return line;
}

}  // namespace rollcall
