#include "report/model/escape.hpp"

#include <fmt/format.h>

#include <bit>
#include <cctype>

namespace rollcall::reports {
namespace {

struct Character {
    char32_t code = 0;
    std::size_t length = 0;  ///< 0 when the bytes are not UTF-8
};

Character first_character(std::string_view text) {
    const auto first_byte = static_cast<unsigned char>(text.front());
    const std::size_t length = std::countl_one(first_byte);
    if (length == 0) return {first_byte, 1};
    if (length == 1 || length > 4 || length > text.size()) return {};
    char32_t code = first_byte & (0x7fU >> length);
    for (const char next : text.substr(1, length - 1)) {
        if ((next & 0xc0) != 0x80) return {};
        code = code << 6 | (next & 0x3f);
    }
    constexpr char32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) return {};
    return {code, length};
}

bool is_printable(char32_t code) {
    const auto within = [&](char32_t first, char32_t last) { return code >= first && code <= last; };
    return code >= 0x20 && !within(0x7f, 0x9f) && !within(0x2028, 0x202e) && !within(0x2066, 0x2069) &&
           !within(0xfffe, 0xffff);
}

std::string escape_unless(std::string_view text, bool (*is_kept)(char32_t)) {
    std::string result;
    while (!text.empty()) {
        const Character next = first_character(text);
        const bool keeps = next.length > 0 && is_kept(next.code);
        if (keeps) {
            result += text.substr(0, next.length);
        } else {
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
        }
        text.remove_prefix(keeps ? next.length : 1);
    }
    return result;
}

bool is_markup(std::string_view line, std::size_t at) {
    const auto is_word = [&](std::size_t i) {
        return i < line.size() && std::isalnum(static_cast<unsigned char>(line[i])) != 0;
    };
    const std::string_view before = line.substr(0, at);
    const bool opens_line = before.find_first_not_of(" 0123456789") == std::string_view::npos;
    switch (line[at]) {
        case '_': return !is_word(at - 1) || !is_word(at + 1);
        case ':':  // a URL would become a link
            return line.substr(at).starts_with("://");
        case '.': return before.ends_with("www") || (opens_line && !is_word(at + 1));
        case '-':
        case '+':
        case '=':
        case ')': return opens_line && !is_word(at + 1);
        default: return std::string_view("\\`*[]<>|#~&$@").find(line[at]) != std::string_view::npos;
    }
}

}  // namespace

std::string valid_utf8(std::string_view text) {
    return escape_unless(text, [](char32_t /*code*/) { return true; });
}

std::string printable(std::string_view text) { return escape_unless(text, is_printable); }

std::string markdown_text(std::string_view text) {
    const std::string line = printable(text);
    std::string result;
    for (std::size_t at = 0; at < line.size(); ++at) {
        if (is_markup(line, at)) result += '\\';
        result += line[at];
    }
    return result;
}

std::string csv_text(std::string_view text) {
    const std::string line = printable(text);
    std::string result;
    // Where the decimal mark is a comma, spreadsheets start a cell at each semicolon, even between quotes.
    bool may_open_cell = true;
    for (const char c : line) {
        if (may_open_cell && std::string_view("=+-@").find(c) != std::string_view::npos) result += '\'';
        may_open_cell = c == ';' || (may_open_cell && (c == ' ' || c == '"'));
        result.append(c == '"' ? 2 : 1, c);
    }
    return line.find_first_of(",;\"") == std::string::npos ? result : '"' + result + '"';
}

std::string html_text(std::string_view text) {
    constexpr std::string_view special = "&<>\"'";
    constexpr std::string_view entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"};
    std::string result;
    for (const char& c : text) {
        const std::size_t index = special.find(c);
        result += index == special.npos ? std::string_view(&c, 1) : entities[index];
    }
    return result;
}

std::string label_text(std::string_view text) {
    std::string result;
    for (const char c : printable(text)) {
        if (c == '\\' || c == '"') result += '\\';
        result += c;
    }
    return result;
}

}  // namespace rollcall::reports
