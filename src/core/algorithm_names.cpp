#include "core/algorithm_names.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <initializer_list>
#include <map>
#include <set>

#include "core/bytes.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

std::string spelled_as_one_of(std::string_view text, std::initializer_list<std::string_view> names) {
    std::string letters = to_lower(trim(text));
    std::erase_if(letters, [](char c) { return c == '_' || c == '-' || c == ' '; });
    if (letters.empty() || letters == "unknown" || letters == "n/a") return "";
    const auto* const known = std::ranges::find(names, letters, to_lower);
    return std::string(known == names.end() ? trim(text) : *known);
}

std::string on_channels(std::int32_t fewest, std::int32_t most) {
    if (most <= 0) return "";
    return fewest == most ? " on " + count_of(most, "channel") : fmt::format(" on {} to {} channels", fewest, most);
}

void include_channels(ChoiceRange& range, std::int32_t channels) {
    if (channels <= 0) return;
    range.min_channels = range.max_channels == 0 ? channels : std::min(range.min_channels, channels);
    range.max_channels = std::max(range.max_channels, channels);
}

}  // namespace

std::string algorithm_name(std::string_view text) {
    return spelled_as_one_of(text, {"Tree", "Ring", "CollNetDirect", "CollNetChain", "NVLS", "NVLSTree", "PAT"});
}

std::string protocol_name(std::string_view text) { return spelled_as_one_of(text, {"LL", "LL128", "Simple"}); }

AlgorithmChoice make_choice(std::string_view algo, std::string_view proto, std::int32_t channels) {
    return {algorithm_name(algo), protocol_name(proto), std::max(channels, 0)};
}

std::string name_choice(const AlgorithmChoice& choice) {
    return one_line(choice.is_known() && !choice.proto.empty() ? choice.algo + "/" + choice.proto : choice.algo);
}

std::string describe(const AlgorithmChoice& choice) {
    return choice.is_known() ? name_choice(choice) + on_channels(choice.channels, choice.channels) : "";
}

bool choices_differ(const AlgorithmChoice& a, const AlgorithmChoice& b) {
    if (!a.is_known() || !b.is_known()) return false;
    return a.algo != b.algo || (!a.proto.empty() && !b.proto.empty() && a.proto != b.proto) ||
           (a.channels > 0 && b.channels > 0 && a.channels != b.channels);
}

AlgorithmChoice common_choice(const AlgorithmChoice& a, const AlgorithmChoice& b) {
    if (a.algo != b.algo) return {};
    return {a.algo, a.proto == b.proto ? a.proto : "", a.channels == b.channels ? a.channels : 0};
}

std::vector<ChoiceRange> choices_by_size(const std::vector<Row>& rows) {
    std::map<std::uint64_t, std::set<AlgorithmChoice>> by_size;
    for (const Row& row : rows) {
        std::set<AlgorithmChoice>& choices = by_size[row.bytes];
        if (row.choice.is_known()) choices.insert(row.choice);
    }
    std::vector<ChoiceRange> ranges;
    for (const auto& [bytes, choices] : by_size) {
        std::set<std::string> distinct;
        for (const AlgorithmChoice& choice : choices) distinct.insert(name_choice(choice));
        const std::vector<std::string> names(distinct.begin(), distinct.end());
        if (ranges.empty() || ranges.back().names != names) ranges.push_back({.min_bytes = bytes, .names = names});
        ranges.back().max_bytes = bytes;
        for (const AlgorithmChoice& choice : choices) include_channels(ranges.back(), choice.channels);
    }
    std::erase_if(ranges, [](const ChoiceRange& range) { return range.names.empty(); });
    return ranges;
}

std::string describe_sizes(std::uint64_t min_bytes, std::uint64_t max_bytes) {
    return min_bytes == max_bytes ? format_bytes(min_bytes)
                                  : format_bytes(min_bytes) + " to " + format_bytes(max_bytes);
}

std::string describe_choices(const ChoiceRange& range) {
    return fmt::format("{}{}", fmt::join(range.names, " or "), on_channels(range.min_channels, range.max_channels));
}

std::string describe(const ChoiceRange& range) {
    return describe_sizes(range.min_bytes, range.max_bytes) + ": " + describe_choices(range);
}

}  // namespace rollcall
