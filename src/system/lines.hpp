#pragma once

#include <cstdint>
#include <istream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "system/utf8_buffer.hpp"

namespace rollcall {

constexpr std::size_t longest_line_bytes = 65536;

/// A file, plain or gzipped, or for `-` the standard input. Throws UsageError, and so may reading it.
std::unique_ptr<std::istream> open_log(const std::string& path);

/// What a message calls the log at `path`.
std::string log_name(const std::string& path);

void replace_by_spaces(std::string& line, std::string_view character);

/// A log's lines as UTF-8, in constant memory. They end in LF, CRLF or CR, and come without that end, without terminal
/// escapes, and without control characters other than the tab. A no-break space comes as a plain one.
class LineReader {
public:
    /// `name` is for messages.
    explicit LineReader(std::istream& bytes, std::string name = "the text") : text_(bytes, std::move(name)) {}

    /// Valid until the next call. Passes over lines longer than `longest_line_bytes`, and throws EndlessLine at
    /// one longer than `endless_line_bytes`.
    std::optional<std::string_view> next();

    /// Of the line last returned, from 1. At the end, how many lines there were.
    std::uint64_t number() const { return number_; }
    std::uint64_t overlong_lines() const { return overlong_lines_; }

    /// What has not been read yet.
    Utf8Buffer& text() { return text_; }

private:
    bool read_line();

    Utf8Buffer text_;
    std::string line_;
    std::uint64_t number_ = 0;
    std::uint64_t overlong_lines_ = 0;
};

}  // namespace rollcall
