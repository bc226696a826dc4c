#pragma once

#include <iconv.h>

#include <cstdint>
#include <istream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/errors.hpp"

namespace rollcall {

constexpr std::size_t longest_line_bytes = 65536;
/// Reading stops at a line of more than this, since it may never end.
constexpr std::size_t endless_line_bytes = std::size_t{64} << 20;

/// Stands for bytes that are not valid UTF-8.
constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

class EndlessLine : public UsageError {
public:
    explicit EndlessLine(std::string_view file_name);
};

/// A file, plain or gzipped, or for `-` the standard input. Throws UsageError, and so may reading it.
std::unique_ptr<std::istream> open_log(const std::string& path);

/// What a message calls the log at `path`.
std::string log_name(const std::string& path);

void replace_by_spaces(std::string& line, std::string_view character);

/// Reads UTF-8 text, or UTF-16 with a byte-order mark, in constant memory. Lines end in LF, CRLF or CR. They come as
/// valid UTF-8, without their ending, terminal escapes or control characters other than the tab. A no-break space comes
/// as a plain one.
class LineReader : private std::streambuf {
public:
    /// `name` is for messages.
    explicit LineReader(std::istream& bytes, std::string name = "the text");

    /// Valid until the next call. Passes over lines longer than `longest_line_bytes`, and throws EndlessLine at
    /// one longer than `endless_line_bytes`.
    std::optional<std::string_view> next();

    /// The number of the line last returned, from 1. At the end, how many lines there were.
    std::uint64_t number() const { return number_; }
    std::uint64_t overlong_lines() const { return overlong_lines_; }

    /// The text that has not been read yet.
    std::streambuf& text() { return *this; }

private:
    bool read_block();
    int_type underflow() override;
    bool read_line();

    std::streambuf& bytes_;
    std::string name_;
    std::unique_ptr<void, int (*)(iconv_t)> utf16_{nullptr, iconv_close};  ///< null for UTF-8
    std::string undecoded_;
    std::string decoded_;
    std::string line_;
    std::uint64_t number_ = 0;
    std::uint64_t overlong_lines_ = 0;
};

}  // namespace rollcall
