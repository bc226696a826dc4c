#include "workload/workload_writer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <sstream>
#include <string_view>

#include "core/text.hpp"
#include "workload/send.hpp"

namespace rollcall::workload {
namespace {

constexpr std::size_t line_width = 120;

/// Quotes what YAML could take for something other than text.
std::string yaml_text(std::string_view text) {
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; };
    if (!text.empty() && text[0] != '-' && std::ranges::all_of(text, is_plain) && to_lower(text) != "null")
        return std::string(text);
    std::string in_quotes = "'";
    for (const char c : one_line(text)) in_quotes.append(c == '\'' ? 2 : 1, c);
    return in_quotes + "'";
}

/// Breaks a long line of YAML's flow style after its commas.
std::string folded_line(std::string_view line, std::size_t indent) {
    std::string text;
    for (std::size_t room = line_width; line.size() > room; room = line_width - indent) {
        const std::size_t comma = line.rfind(", ", room - 1);
        if (comma == std::string_view::npos) break;
        text += fmt::format("{}\n{:{}}", line.substr(0, comma + 1), "", indent);
        line.remove_prefix(comma + 2);
    }
    return fmt::format("{}{}\n", text, line);
}

std::string comment_lines(const std::string& paragraph) {
    std::string text;
    std::string line = "#";
    std::istringstream words(paragraph);
    for (std::string word; words >> word;) {
        if (line.size() > 1 && line.size() + 1 + word.size() > line_width) {
            text += line + "\n";
            line = "#";
        }
        line += " " + one_line(word);
    }
    return text + line + "\n";
}

/// `[0-7, 9, 10]`.
std::string number_list(const std::vector<int>& numbers) {
    std::vector<std::string> terms;
    for (std::size_t first = 0; first < numbers.size();) {
        std::size_t end = first + 1;
        while (end < numbers.size() && numbers[first] >= 0 && numbers[end] == numbers[end - 1] + 1) ++end;
        const bool is_range = end - first > 2;
        terms.push_back(is_range ? fmt::format("{}-{}", numbers[first], numbers[end - 1])
                                 : std::to_string(numbers[first]));
        first = is_range ? end : first + 1;
    }
    return fmt::format("[{}]", fmt::join(terms, ", "));
}

std::string selection_text(const Selection& only) {
    std::vector<std::string> terms;
    terms.reserve(only.positions.size() + 1);
    for (const auto& [dimension, positions] : only.positions) {
        terms.push_back(fmt::format("{}: {}", yaml_text(dimension),
                                    positions.size() == 1 ? std::to_string(positions[0]) : number_list(positions)));
    }
    if (!only.ranks.empty()) terms.push_back("ranks: " + number_list(only.ranks));
    return fmt::format("{{{}}}", fmt::join(terms, ", "));
}

std::string entry_lines(const std::vector<StepEntry>& entries, std::size_t indent) {
    const std::string margin(indent, ' ');
    std::string text;
    for (const StepEntry& entry : entries) {
        if (entry.block.empty()) {
            const std::string repeat = entry.repeat == 1 ? "" : fmt::format(", repeat: {}", entry.repeat);
            text += folded_line(fmt::format("{}- {{{}{}}}", margin, format_call(entry.call), repeat), indent + 3);
        } else {
            text += fmt::format("{0}- repeat: {1}\n{0}  calls:\n{2}", margin, entry.repeat,
                                entry_lines(entry.block, indent + 4));
        }
    }
    return text;
}

std::string group_lines(const Workload& workload) {
    std::string text;
    for (const auto& [name, dimensions] : workload.layout.groups)
        text += fmt::format("  {}: {}\n", yaml_text(name), fmt::join(dimensions, "+"));
    for (const ListedGroups& listed : workload.listed_groups) {
        std::vector<std::string> lists(listed.members.size());
        std::ranges::transform(listed.members, lists.begin(), number_list);
        text += folded_line(fmt::format("  {}: [{}]", yaml_text(listed.name), fmt::join(lists, ", ")), 4);
    }
    return text.empty() ? "" : "groups:\n" + text;
}

}  // namespace

std::string format_call(const WorkloadCall& call) {
    std::string text = fmt::format("call: {}, group: {}", call.call, yaml_text(call.group));
    const auto add = [&](std::string_view key, const auto& value) { text += fmt::format(", {}: {}", key, value); };
    if (call.call == WorkloadCall::send) {
        if (call.route.from) add("from", *call.route.from);
        add("to", receiver_text(call.route));
    }
    if (call.counts.empty()) add("count", call.count);
    add("type", name_of(call.type));
    if (call.op != ReduceOp::none) add("op", name_of(call.op));
    if (call.root >= 0) add("root", call.root);
    if (!call.weights.empty()) add("weights", call.weights);
    if (!call.counts.empty()) add("counts", call.counts);
    if (call.is_reversed) add("reverse", true);
    if (call.only != Selection{}) add("only", selection_text(call.only));
    if (call.overlaps) add("overlap", true);
    return text;
}

std::string format_workload(const Workload& workload) {
    std::string text;
    for (const std::string& paragraph : workload.comments)
        text += (text.empty() ? "" : "#\n") + comment_lines(paragraph);
    if (!workload.name.empty()) text += fmt::format("name: {}\n", yaml_text(workload.name));
    if (!workload.notes.empty()) text += "notes:\n";
    for (const std::string& note : workload.notes) text += fmt::format("  - {}\n", yaml_text(note));
    if (!workload.layout.dimensions.empty())
        text += fmt::format("layout: {}\n", format_dimensions(workload.layout.dimensions));
    if (workload.ranks > 0) text += fmt::format("ranks: {}\n", workload.ranks);
    return text + group_lines(workload) + "step:\n" + entry_lines(workload.step, 2);
}

}  // namespace rollcall::workload
