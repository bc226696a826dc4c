#include "system/utf8_buffer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "core/bytes.hpp"

namespace rollcall {

EndlessLine::EndlessLine(std::string_view name, std::string_view advice)
    : UsageError(fmt::format("{} has a line that has not ended after {}. {}", name, format_bytes(endless_line_bytes),
                             advice)) {}

std::string_view Utf8Buffer::ahead() {
    sgetc();
    return {gptr(), egptr()};
}

Utf8Buffer::int_type Utf8Buffer::underflow() {
    constexpr std::streamsize block_bytes = 16384;
    setg(nullptr, nullptr, nullptr);
    std::size_t zeros = 0;
    for (decoded_.clear(); decoded_.empty(); decode(), zeros += block_bytes) {
        if (zeros > endless_line_bytes) {
            throw EndlessLine(name_, "It is all zero bytes. Name a text file, or remove them with tr -d '\\0'.");
        }
        const std::size_t held = undecoded_.size();
        undecoded_.resize(held + block_bytes);
        undecoded_.resize(held + bytes_.sgetn(undecoded_.data() + held, block_bytes));
        if (undecoded_.size() == held) return traits_type::eof();
        if (!converter_) choose_encoding();
    }
    setg(decoded_.data(), decoded_.data(), decoded_.data() + decoded_.size());
    return traits_type::to_int_type(decoded_.front());
}

void Utf8Buffer::choose_encoding() {
    const bool is_utf16 = undecoded_.starts_with("\xFF\xFE") || undecoded_.starts_with("\xFE\xFF");
    const char* const encoding = is_utf16 ? "UTF-16" : "UTF-8";
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (reinterpret_cast<std::intptr_t>(converter) == -1) {
        throw Failure(fmt::format("this system's iconv cannot read {}. Install its gconv modules.", encoding));
    }
    converter_.reset(converter);
    unit_bytes_ = is_utf16 ? 2 : 1;
    if (undecoded_.starts_with(byte_order_mark)) undecoded_.erase(0, byte_order_mark.size());
}

void Utf8Buffer::decode() {
    decoded_.resize(undecoded_.size() * replacement_character.size());
    char* in = undecoded_.data();
    char* out = decoded_.data();
    std::size_t in_left = undecoded_.size();
    std::size_t out_left = decoded_.size();
    while (in_left >= unit_bytes_ && iconv(converter_.get(), &in, &in_left, &out, &out_left) == SIZE_MAX &&
           errno == EILSEQ) {
        out = std::ranges::copy(replacement_character, out).out;
        out_left -= replacement_character.size();
        in += unit_bytes_;
        in_left -= unit_bytes_;
    }
    undecoded_.erase(0, undecoded_.size() - in_left);
    decoded_.resize(decoded_.size() - out_left);
    std::erase(decoded_, '\0');
}

}  // namespace rollcall
