#include "nccl_log/logged_choices.hpp"

#include <algorithm>
#include <bit>
#include <cctype>
#include <optional>
#include <span>

#include "core/algorithm_names.hpp"
#include "core/text.hpp"
#include "nccl_log/nccl_line.hpp"

namespace rollcall {
namespace {

constexpr std::size_t longest_logged_name = 64;

// In the order of NCCL's numbers, which it logs before 2.24. They have been the same since 2.18.
constexpr std::string_view numbered_algorithms[] = {"Tree",     "Ring", "CollNetDirect", "CollNetChain", "NVLS",
                                                    "NVLSTree", "PAT"};
constexpr std::string_view numbered_protocols[] = {"LL", "LL128", "Simple"};

bool is_logged_name(std::string_view text) {
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '*' || c == '+'; };
    return !text.empty() && text.size() <= longest_logged_name && std::ranges::all_of(text, is_plain);
}

/// Empty unless a space shows that the word is whole.
std::string_view whole_word_after(std::string_view text, std::string_view marker) {
    const std::string_view rest = text_after(text, marker).value_or("");
    const std::string_view word = rest.substr(0, rest.find(' '));
    return word.size() < rest.size() && is_logged_name(word) ? word : "";
}

std::string_view name_for_number(std::string_view word, std::span<const std::string_view> names) {
    const auto number = to_number<std::size_t>(word);
    return number && *number < names.size() ? names[*number] : word;
}

/// `Algo 1 proto 2 time 34.6`, or `Algo RING proto SIMPLE channel{Lo..Hi}={0..15}`.
void read_algorithm(std::string_view text, LoggedChoice& choice) {
    choice.proto = protocol_name(name_for_number(whole_word_after(text, " proto "), numbered_protocols));
    if (choice.proto.empty()) return;
    choice.algo = algorithm_name(name_for_number(whole_word_after(text, "Algo "), numbered_algorithms));
    const std::string_view channels = text_after(text, "={").value_or("");
    const auto first = to_number<std::uint16_t>(channels.substr(0, channels.find("..")));
    const std::string_view end = text_after(channels, "..").value_or("");
    const auto last = mentions(end, "}") ? to_number<std::uint16_t>(end.substr(0, end.find('}'))) : std::nullopt;
    if (first && last && *last >= *first) choice.max_channels = *last - *first + 1;
}

std::optional<LoggedChoice> choice_in(std::string_view text) {
    constexpr std::string_view arrow = " Bytes -> ";
    const std::size_t at = text.find(arrow);
    if (at == std::string_view::npos) return std::nullopt;
    const std::string_view head = text.substr(0, at);
    const std::string_view chosen = text.substr(at + arrow.size());
    const auto bytes = to_number<std::uint64_t>(text_after(head, ": ").value_or(head));
    if (!bytes) return std::nullopt;

    LoggedChoice choice{.min_bytes = *bytes, .max_bytes = *bytes, .lines = 1};
    if (mentions(head, ": ")) {
        choice.collective = head.substr(0, head.find_first_of(" :"));
        if (!is_logged_name(choice.collective)) return std::nullopt;
    }
    if (chosen.starts_with("Algo ")) {
        read_algorithm(chosen, choice);
    } else if (const auto kernel = whole_word_after(chosen, "Kernel "); !kernel.empty()) {
        choice.algo = "Symmetric " + std::string(kernel);
        choice.max_channels = to_number<std::uint16_t>(whole_word_after(chosen, " nchannels ")).value_or(0);
    } else if (mentions(head, " [Copy Engine]: ") || mentions(head, " [Hierarchical CE]: ")) {
        choice.algo = mentions(head, "Hierarchical") ? "Hierarchical copy engine" : "Copy engine";
    }
    choice.min_channels = choice.max_channels;
    return choice.algo.empty() ? std::nullopt : std::optional(std::move(choice));
}

void widen(LoggedChoice& range, const LoggedChoice& more) {
    range.min_bytes = std::min(range.min_bytes, more.min_bytes);
    range.max_bytes = std::max(range.max_bytes, more.max_bytes);
    if (range.min_channels == 0 || (more.min_channels > 0 && more.min_channels < range.min_channels))
        range.min_channels = more.min_channels;
    range.max_channels = std::max(range.max_channels, more.max_channels);
    range.lines += more.lines;
}

}  // namespace

void ChoiceTally::take(std::string_view text) {
    if (const auto choice = choice_in(text)) add(*choice);
}

void ChoiceTally::add(const LoggedChoice& choice) {
    Key key(choice.collective, static_cast<int>(std::bit_width(choice.min_bytes)), choice.algo, choice.proto);
    if (const auto known = entries_.find(key); known != entries_.end()) {
        widen(known->second, choice);
    } else if (entries_.size() < max_entries) {
        entries_.emplace(std::move(key), choice);
    } else {
        unlisted_lines_ += choice.lines;
    }
}

void ChoiceTally::merge(const ChoiceTally& other) {
    for (const auto& [key, choice] : other.entries_) add(choice);
    unlisted_lines_ += other.unlisted_lines_;
}

std::vector<LoggedChoice> ChoiceTally::ranges() const {
    // A choice's range goes on if the last power of two with any line of this collective had that choice too.
    using RangeByChoice = std::map<std::pair<std::string_view, std::string_view>, std::size_t>;
    RangeByChoice before;
    RangeByChoice now;
    std::vector<LoggedChoice> ranges;
    int power = 0;
    for (const auto& [key, choice] : entries_) {
        const bool is_same_collective = !ranges.empty() && ranges.back().collective == choice.collective;
        if (!is_same_collective || std::get<int>(key) != power) {
            before = is_same_collective ? now : RangeByChoice{};
            now.clear();
            power = std::get<int>(key);
        }
        const auto open = before.find({choice.algo, choice.proto});
        now[{choice.algo, choice.proto}] = open == before.end() ? ranges.size() : open->second;
        if (open == before.end()) {
            ranges.push_back(choice);
        } else {
            widen(ranges[open->second], choice);
        }
    }
    std::ranges::stable_sort(ranges, {},
                             [](const LoggedChoice& each) { return std::tie(each.collective, each.min_bytes); });
    return ranges;
}

}  // namespace rollcall
