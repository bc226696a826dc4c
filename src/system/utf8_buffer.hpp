#pragma once

#include <iconv.h>

#include <istream>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "core/errors.hpp"

namespace rollcall {

/// Stands for a byte that is no part of any character.
constexpr std::string_view replacement_character = "\xEF\xBF\xBD";
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Reading stops at a line of more than this, since it may never end.
constexpr std::size_t endless_line_bytes = std::size_t{64} << 20;

class EndlessLine : public UsageError {
public:
    /// `name` is the file's, and `advice` a sentence.
    EndlessLine(std::string_view name, std::string_view advice);
};

/// `bytes` as UTF-8 with no zero bytes. They are UTF-8 themselves, unless a byte-order mark says UTF-16.
/// Reading throws EndlessLine at more than `endless_line_bytes` zero bytes in a row.
class Utf8Buffer : public std::streambuf {
public:
    Utf8Buffer(std::istream& bytes, std::string name) : bytes_(*bytes.rdbuf()), name_(std::move(name)) {}

    /// For messages.
    const std::string& name() const { return name_; }

    /// The next of the text, which stays unread. Empty only at the end.
    std::string_view ahead();
    /// At most as many bytes as `ahead` gave.
    void skip(std::size_t count) { gbump(static_cast<int>(count)); }

protected:
    int_type underflow() override;

private:
    void choose_encoding();
    void decode();

    std::streambuf& bytes_;
    std::string name_;
    std::unique_ptr<void, int (*)(iconv_t)> converter_{nullptr, iconv_close};
    std::size_t unit_bytes_ = 1;
    std::string undecoded_;
    std::string decoded_;
};

}  // namespace rollcall
