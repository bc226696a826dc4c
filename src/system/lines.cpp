#include "system/lines.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <nlohmann/json.hpp>
#include <system_error>
#include <utility>

#include "core/bytes.hpp"

namespace rollcall {
namespace {

/// zlib passes on what is not compressed as it is.
class LogStream : private std::streambuf, public std::istream {
public:
    explicit LogStream(const std::string& path) : std::istream(this), name_(log_name(path)) {
        file_.reset(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe"));
        if (!file_) refuse(std::generic_category().message(errno));
        exceptions(badbit);
    }

private:
    using Traits = std::char_traits<char>;

    [[noreturn]] void refuse(const std::string& cause) const {
        throw UsageError(fmt::format("cannot read {}: {}.", name_, cause));
    }

    Traits::int_type underflow() override {
        const int count = gzread(file_.get(), block_.data(), static_cast<unsigned>(block_.size()));
        // From zlib 1.3.2 on, the next read forgets that this one met the end too early.
        int error = Z_OK;
        gzerror(file_.get(), &error);
        if (error == Z_ERRNO) refuse(std::generic_category().message(errno));
        if (error != Z_OK) refuse("its gzip data is cut off or damaged. Pipe in what zcat can save of it, as -");
        if (count <= 0) return Traits::eof();
        setg(block_.data(), block_.data(), block_.data() + count);
        return Traits::to_int_type(block_.front());
    }

    std::string name_;
    std::unique_ptr<gzFile_s, int (*)(gzFile)> file_{nullptr, gzclose};
    std::array<char, 16384> block_{};
};

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
/// Text that went through a web page or a mail program has them.
constexpr std::string_view no_break_space = "\xC2\xA0";

/// Converts the complete characters in `bytes`, and removes them from it.
std::string take_utf16(iconv_t converter, std::string& bytes) {
    std::string text(2 * bytes.size(), '\0');
    char* in = bytes.data();
    char* out = text.data();
    std::size_t in_left = bytes.size();
    std::size_t out_left = text.size();
    iconv(converter, &in, &in_left, &out, &out_left);
    bytes.erase(0, bytes.size() - in_left);
    return text.substr(0, text.size() - out_left);
}

std::string with_invalid_utf8_replaced(std::string bytes) {
    using nlohmann::json;
    if (std::ranges::all_of(bytes, [](unsigned char c) { return c < 0x80; })) return bytes;  // only for speed
    return json::parse(json(std::move(bytes)).dump(-1, ' ', false, json::error_handler_t::replace));
}

bool is_control(char c) { return (static_cast<unsigned char>(c) < ' ' && c != '\t') || c == '\x7f'; }

/// `text` starts with ESC.
std::size_t escape_length(std::string_view text) {
    if (text.size() < 2) return 1;
    if (text[1] == ']') return std::min(text.find_first_of("\a\x1b", 2), text.size());
    const bool has_parameters = text[1] == '[';
    std::size_t length = has_parameters ? 2 : 1;
    while (length < text.size() && text[length] >= ' ' && text[length] < (has_parameters ? '@' : '0')) ++length;
    return length < text.size() && text[length] >= '0' && text[length] <= '~' ? length + 1 : length;
}

void remove_controls(std::string& line) {
    if (std::ranges::none_of(line, is_control)) return;
    std::size_t kept = 0;
    for (std::size_t at = 0; at < line.size();) {
        if (!is_control(line[at])) {
            line[kept++] = line[at++];
        } else {
            at += line[at] == '\x1b' ? escape_length(std::string_view(line).substr(at)) : 1;
        }
    }
    line.resize(kept);
}

}  // namespace

std::unique_ptr<std::istream> open_log(const std::string& path) { return std::make_unique<LogStream>(path); }

std::string log_name(const std::string& path) { return path == "-" ? "the standard input" : path; }

void replace_by_spaces(std::string& line, std::string_view character) {
    std::size_t kept = line.find(character);
    if (kept == std::string::npos) return;
    for (std::size_t at = kept; at < line.size();) {
        const bool matches = std::string_view(line).substr(at).starts_with(character);
        line[kept++] = matches ? ' ' : line[at];
        at += matches ? character.size() : 1;
    }
    line.resize(kept);
}

EndlessLine::EndlessLine(std::string_view file_name)
    : UsageError(fmt::format("{} has a line that has not ended after {}. Name a text file.", file_name,
                             format_bytes(endless_line_bytes))) {}

LineReader::LineReader(std::istream& bytes, std::string name) : bytes_(*bytes.rdbuf()), name_(std::move(name)) {
    read_block();
    if (undecoded_.starts_with(byte_order_mark)) undecoded_.erase(0, byte_order_mark.size());
    if (!undecoded_.starts_with("\xFF\xFE") && !undecoded_.starts_with("\xFE\xFF")) return;
    iconv_t converter = iconv_open("UTF-8//IGNORE", "UTF-16");
    if (reinterpret_cast<std::intptr_t>(converter) == -1)
        throw Failure(name_ + " is UTF-16, which iconv cannot read here. Save it as UTF-8.");
    utf16_.reset(converter);
}

bool LineReader::read_block() {
    std::array<char, 16384> block;
    const std::streamsize count = bytes_.sgetn(block.data(), block.size());
    undecoded_.append(block.data(), count);
    // A block ends on a whole UTF-8 character, which has at most three bytes of the form 10xxxxxx.
    for (int i = 0; i < 3 && bytes_.sgetc() >> 6 == 2; ++i) undecoded_ += traits_type::to_char_type(bytes_.sbumpc());
    return count > 0;
}

LineReader::int_type LineReader::underflow() {
    for (std::size_t zeros = 0; zeros <= endless_line_bytes;) {
        decoded_ =
            utf16_ ? take_utf16(utf16_.get(), undecoded_) : with_invalid_utf8_replaced(std::exchange(undecoded_, {}));
        zeros += std::erase(decoded_, '\0');
        setg(decoded_.data(), decoded_.data(), decoded_.data() + decoded_.size());
        if (!decoded_.empty()) return traits_type::to_int_type(decoded_.front());
        if (!read_block()) return traits_type::eof();
    }
    throw EndlessLine(name_);
}

std::optional<std::string_view> LineReader::next() {
    while (read_line()) {
        ++number_;
        if (line_.size() > longest_line_bytes) {
            ++overlong_lines_;
            continue;
        }
        remove_controls(line_);
        replace_by_spaces(line_, no_break_space);
        // Files that were joined each bring their own mark.
        return std::string_view(line_).substr(line_.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    }
    return std::nullopt;
}

bool LineReader::read_line() {
    line_.clear();
    std::size_t length = 0;
    while (sgetc() != traits_type::eof()) {
        const std::string_view block(gptr(), egptr());
        const std::string_view part(block.begin(),
                                    std::ranges::find_if(block, [](char c) { return c == '\n' || c == '\r'; }));
        line_ += part.substr(0, longest_line_bytes + 1 - line_.size());
        gbump(static_cast<int>(part.size()));
        length += part.size();
        if (length > endless_line_bytes) throw EndlessLine(name_);
        if (part.size() == block.size()) continue;
        if (sbumpc() == '\r' && sgetc() == '\n') sbumpc();
        return true;
    }
    return !line_.empty();
}

}  // namespace rollcall
