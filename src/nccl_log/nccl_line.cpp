#include "nccl_log/nccl_line.hpp"

#include <algorithm>
#include <cctype>

#include "core/text.hpp"

namespace rollcall {
namespace {

constexpr std::string_view nccl_digits = "0123456789";
constexpr std::size_t longest_nccl_host = 255;

struct LevelMark {
    std::string_view text;
    NcclLevel level;
};

constexpr LevelMark level_marks[] = {{" NCCL INFO ", NcclLevel::info},
                                     {" NCCL WARN ", NcclLevel::warn},
                                     {" NCCL ATTN ", NcclLevel::attention},
                                     {" NCCL TRACE ", NcclLevel::trace},
                                     {" NCCL CALL ", NcclLevel::trace}};

/// NCCL cuts a host's name at its first dot.
bool is_in_a_host_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '-' || c == '_'; }

/// Takes `:123` off the end of `text`.
std::optional<int> take_last_field(std::string_view& text) {
    const std::size_t colon = text.find_last_not_of(nccl_digits);
    if (colon == std::string_view::npos || text[colon] != ':') return std::nullopt;
    const auto number = to_number<int>(text.substr(colon + 1));
    text = text.substr(0, colon);
    return number;
}

/// Reads `HOST:PID:TID` off the end of `text`.
bool read_writer(std::string_view text, NcclLine& line) {
    const auto thread = take_last_field(text);
    if (!thread) return false;
    line.thread = *thread;
    const auto pid = take_last_field(text);
    const auto length = std::find_if_not(text.rbegin(), text.rend(), is_in_a_host_name) - text.rbegin();
    line.host = text.substr(text.size() - length);
    line.pid = pid.value_or(0);
    return pid && !line.host.empty() && line.host.size() <= longest_nccl_host;
}

/// `head` is the text before the level. A source location may come between the device and the level.
bool read_head(std::string_view head, NcclLine& line) {
    std::string_view rest = head;
    for (std::size_t open = rest.rfind(" ["); open != std::string_view::npos; open = rest.rfind(" [")) {
        const auto device = number_after(rest.substr(open), "[");
        rest = rest.substr(0, open);
        if (device && read_writer(rest, line)) {
            line.device = *device;
            line.location = trim(text_after(head.substr(open), "]").value_or(""));
            return true;
        }
    }
    return false;
}

}  // namespace

std::optional<NcclLine> parse_nccl_line(std::string_view line) {
    NcclLine parsed;
    std::optional<std::size_t> last;
    std::size_t previous_end = 0;
    for (std::size_t at = line.find(" NCCL "); at != std::string_view::npos; at = line.find(" NCCL ", at + 1)) {
        for (const auto& [text, level] : level_marks) {
            if (!line.substr(at).starts_with(text)) continue;
            if (last) previous_end = *last;
            parsed.follows_cut_line = last.has_value();
            parsed.level = level;
            parsed.text = trim(line.substr(at + text.size()));
            last = at;
        }
    }
    if (!last) return std::nullopt;
    const std::string_view head = line.substr(previous_end, *last - previous_end);
    // A traced call names no device.
    const bool has_writer = read_head(head, parsed) || (parsed.level == NcclLevel::trace && read_writer(head, parsed));
    if (!has_writer) return std::nullopt;
    parsed.before = line.substr(0, parsed.host.data() - line.data());
    return parsed;
}

std::string_view nccl_version_in(std::string_view text) {
    const auto rccl = text_after(text, mentions(text, "RCCL version : ") ? "RCCL version : " : "RCCL version ");
    const std::string_view rest = rccl ? *rccl : text_after(text, "NCCL version ").value_or("");
    const std::string_view version = rest.substr(0, rest.find_first_of(rccl ? "+- " : "+ "));
    const bool is_one = version.find_first_of(nccl_digits) == 0 && std::ranges::count(version, '.') >= 2;
    return is_one ? version : "";
}

std::optional<std::string_view> text_after(std::string_view text, std::string_view marker) {
    const std::size_t at = text.find(marker);
    return at == std::string_view::npos ? std::nullopt : std::optional(text.substr(at + marker.size()));
}

std::optional<int> number_after(std::string_view text, std::string_view marker) {
    const std::string_view rest = text_after(text, marker).value_or("");
    return to_number<int>(rest.substr(0, rest.find_first_not_of(nccl_digits)));
}

}  // namespace rollcall
