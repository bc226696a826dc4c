#include "job_logs/messages/prefixed_line.hpp"

#include <algorithm>
#include <cctype>

#include "core/text.hpp"
#include "job_logs/messages/log_time.hpp"
#include "nccl_log/nccl_line.hpp"

namespace rollcall::job_logs {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::size_t longest_prefix = 256;

bool is_made_of(std::string_view name, std::string_view punctuation) {
    return !name.empty() && std::ranges::all_of(name, [&](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 || punctuation.find(c) != std::string_view::npos;
    });
}

/// `12: `, `node03: `, `[1,3]<stderr>:` or `(Worker pid=7) `. Returns the length with its separator, or 0.
std::size_t read_label(std::string_view text, PrefixedLine& line) {
    const std::size_t start = std::min(text.find_first_not_of(' '), text.size());
    const std::size_t colon = text.find(':');
    const std::string_view word = text.substr(start, colon - start);
    if (text.starts_with('(') && mentions(text.substr(0, text.find(')')), "pid=") && mentions(text, ") ")) {
        line.label = text.substr(0, text.find(") "));
        return line.label.size() + 2;
    }
    if (colon == std::string_view::npos) return 0;
    if (word.starts_with('[') && (word.ends_with("]<stdout>") || word.ends_with("]<stderr>"))) {
        line.label = word.substr(0, word.find('<'));
        return colon + 1;
    }
    if (colon + 1 < text.size() && text[colon + 1] != ' ') return 0;
    // Without a digit, a host's name cannot be told from a word such as `stderr`.
    const bool is_host = start == 0 && could_name_a_host(word) &&
                         word.find_first_of(decimal_digits) != std::string_view::npos && !is_exception_name(word) &&
                         !to_lower(word).starts_with("rank");
    if (!is_host && !to_number<unsigned>(word)) return 0;
    if (is_host) line.host = word;
    line.label = word;
    return std::min(colon + 2, text.size());
}

/// `2026-12-31T23:59:49.123Z `, as from `kubectl logs --timestamps`.
std::size_t timestamp_length(std::string_view text) {
    const std::size_t space = text.find(' ');
    const bool is_one = text.starts_with("20") && space != std::string_view::npos && log_time_in(text.substr(0, space));
    return is_one ? space + 1 : 0;
}

/// `[default3]:`, which torchrun's --tee makes of a role and a local rank.
std::size_t read_role(std::string_view text, PrefixedLine& line) {
    const std::size_t end = text.find("]:");
    if (!text.starts_with('[') || end == std::string_view::npos) return 0;
    const std::string_view role = text.substr(1, end - 1);
    const auto number = to_number<int>(role.substr(role.find_last_not_of(decimal_digits) + 1));
    if (!number || !is_made_of(role, "_-")) return 0;
    line.local_rank = *number;
    return end + 2;
}

// torchrun's `--role rank` writes `[rank3]:` too, with the local rank. PyTorch's own comes last, and is followed by a
// space or by its logger's `[E`.
void read_job_rank(PrefixedLine& line) {
    const std::string_view whole = line.whole;
    for (std::size_t at = whole.find("[rank"); at != std::string_view::npos; at = whole.find("[rank", at + 1)) {
        const std::size_t end = std::min(whole.find_first_not_of(decimal_digits, at + 5), whole.size());
        const int rank = to_number<int>(whole.substr(at + 5, end - at - 5)).value_or(most_logged_ranks);
        if (rank >= most_logged_ranks || !whole.substr(end).starts_with("]:")) continue;
        const std::string_view rest = whole.substr(end + 2);
        const bool is_logged = rest.size() > 2 && rest[0] == '[' && mentions("IWEF", rest.substr(1, 1)) &&
                               mentions(" 0123456789", rest.substr(2, 1));
        if (!is_logged && !rest.starts_with(' ') && !rest.empty()) continue;
        line.rank = rank;
        line.text = rest.substr(rest.starts_with(' ') ? 1 : 0);
    }
}

}  // namespace

PrefixedLine split_prefixes(std::string_view line) {
    PrefixedLine split{.whole = line, .text = line};
    const auto head = [&] { return split.text.substr(0, longest_prefix); };
    split.text.remove_prefix(timestamp_length(head()));
    split.text.remove_prefix(read_label(head(), split));
    split.text.remove_prefix(read_role(head(), split));
    read_job_rank(split);
    return split;
}

bool could_name_a_host(std::string_view name) {
    return is_made_of(name, "_.-") && std::isalnum(static_cast<unsigned char>(name[0])) != 0 &&
           !to_number<double>(name);
}

bool is_exception_name(std::string_view name) {
    constexpr std::string_view endings[] = {"Error", "Exception", "Interrupt", "StopIteration"};
    return is_made_of(name, "_.") &&
           std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

std::int64_t field_after(std::string_view text, std::string_view marker) {
    const std::string_view rest = text_after(text, marker).value_or("");
    return to_number<std::int64_t>(rest.substr(0, rest.find_first_not_of(decimal_digits))).value_or(-1);
}

std::string_view word_after(std::string_view text, std::string_view marker, std::string_view stops) {
    const std::string_view rest = text_after(text, marker).value_or("");
    return rest.substr(0, rest.find_first_of(stops));
}

}  // namespace rollcall::job_logs
