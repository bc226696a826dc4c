#include "workload/workload_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>
#include <sstream>

#include "core/text.hpp"
#include "system/lines.hpp"
#include "workload/call_reader.hpp"
#include "workload/limits.hpp"
#include "workload/line_error.hpp"
#include "workload/workload_groups.hpp"
#include "yaml/yaml_values.hpp"

namespace rollcall::workload {
namespace {

/// Takes `tp=2,dp=auto`, and the same as a list or a mapping.
std::vector<Dimension> dimensions_of(const YamlNode& node) {
    std::string text;
    const bool is_map = node.kind == YamlNode::Kind::map;
    for (const YamlNode& item : is_map ? node.items : items_of(node))
        text += fmt::format("{}{}{}", text.empty() ? "" : ",", is_map ? item.key + "=" : "", text_of(item));
    std::vector<Dimension> dimensions = parse_dimensions(text);
    if (std::ranges::count(dimensions, "ranks", &Dimension::name) > 0)
        refuse(node, "a dimension cannot be named ranks. Choose another name.");
    return dimensions;
}

ListedGroups listed_groups_of(const YamlNode& node, NumberLists& lists) {
    ListedGroups listed{node.line, layout_name(node.key)};
    const auto is_list = [](const YamlNode& item) { return item.kind == YamlNode::Kind::list; };
    const auto is_range = [](const YamlNode& item) { return item.text.find('-', 1) != std::string::npos; };
    const bool is_nested = std::ranges::any_of(node.items, is_list);
    if (!is_nested && node.items.size() > 1 && std::ranges::any_of(node.items, is_range)) {
        refuse(node, "this could be one group or several. Put each group in brackets, as in [[0-3], [4-7]].");
    }
    std::set<int> seen;
    for (const YamlNode& group : is_nested ? items_of(node) : std::vector{node}) {
        const std::vector<int>& members = listed.members.emplace_back(lists.read(group, 0));
        for (const int rank : members) {
            if (seen.insert(rank).second) continue;
            refuse(group, fmt::format("rank {} is listed twice. Groups that share a rank need different names.", rank));
        }
        if (!std::ranges::is_sorted(members))
            refuse(group, "list a group's ranks in ascending order, which is how its members are numbered.");
    }
    return listed;
}

void read_groups(const YamlNode& node, Workload& workload, NumberLists& lists) {
    for (const YamlNode& entry : entries_of(node)) {
        at_line(entry.line, [&] {
            const bool is_combined =
                entry.kind != YamlNode::Kind::list && std::isdigit(static_cast<unsigned char>(text_of(entry)[0])) == 0;
            if (is_combined) {
                if (workload.layout.dimensions.empty())
                    refuse(entry, "this spans dimensions, but there is no layout. Add one, or list the ranks.");
                workload.layout.groups.push_back(parse_combined_group(fmt::format("{}={}", entry.key, entry.text)));
                return validate_layout(workload.layout);
            }
            if (workload.listed_groups.size() == max_listed_names)
                refuse(entry, fmt::format("a workload may list groups under at most {} names.", max_listed_names));
            workload.listed_groups.push_back(listed_groups_of(entry, lists));
        });
    }
}

std::vector<StepEntry> entries_in(const YamlNode& list, int depth, NumberLists& lists);

StepEntry block_of(const YamlNode& node, int depth, NumberLists& lists) {
    if (depth > max_block_depth)
        throw YamlError(node.line, fmt::format("blocks may be nested {} deep. Merge two of them.", max_block_depth));
    StepEntry entry{.line = node.line};
    take_keys(node,
              {{"repeat", [&](const YamlNode& value) { entry.repeat = whole_number_of(value, 1, max_step_calls); }},
               {"calls", [&](const YamlNode& value) { entry.block = entries_in(value, depth, lists); }}});
    return entry;
}

std::vector<StepEntry> entries_in(const YamlNode& list, int depth, NumberLists& lists) {
    if (list.kind != YamlNode::Kind::list || list.items.empty())
        refuse(list, "give a list of calls, such as - {call: allreduce, group: world, size: 64M}.");
    std::vector<StepEntry> entries;
    for (const YamlNode& node : list.items) {
        const bool is_block = std::ranges::count(entries_of(node), "calls", &YamlNode::key) > 0;
        entries.push_back(
            at_line(node.line, [&] { return is_block ? block_of(node, depth + 1, lists) : read_call(node, lists); }));
    }
    return entries;
}

void check_rank_count(const Workload& workload) {
    const std::vector<Dimension>& dimensions = workload.layout.dimensions;
    const bool has_automatic = std::ranges::count(dimensions, Dimension::automatic, &Dimension::size) > 0;
    if (workload.ranks == 0 && (dimensions.empty() || has_automatic) && !workload.listed_groups.empty()) {
        throw YamlError(workload.listed_groups.front().line,
                        "a list of ranks does not scale. Say how many ranks the workload is for, as in ranks: 16.");
    }
    if (workload.ranks == 0 || dimensions.empty()) return;
    int rest = workload.ranks;
    for (const Dimension& each : dimensions) {
        if (each.size != Dimension::automatic) rest = rest % each.size == 0 ? rest / each.size : 0;
    }
    if (has_automatic ? rest > 0 : rest == 1) return;
    throw YamlError(workload.layout_line, fmt::format("the layout {} does not fit ranks: {}. Change one of them.",
                                                      format_dimensions(dimensions), workload.ranks));
}

Workload workload_in(const YamlNode& root, const std::string& file) {
    using Value = const YamlNode&;
    Workload workload{.file = file, .name = name_of_file(file)};
    NumberLists lists;
    if (root.kind == YamlNode::Kind::text || root.kind == YamlNode::Kind::list)
        refuse(root, "this is not a workload, which has keys such as layout: and step:.");
    take_keys(root, {{"name", [&](Value value) { workload.name = checked_name(value, text_of(value)); }},
                     {"notes",
                      [&](Value value) {
                          for (YamlNode note : items_of(value)) {
                              std::ranges::replace(note.text, '\n', ' ');
                              workload.notes.emplace_back(trim(text_of(note)));
                          }
                      }},
                     {"ranks",
                      [&](Value value) {
                          workload.ranks = whole_number_of(value, 1, max_workload_ranks);
                          workload.layout_line = value.line;
                      }},
                     {"layout",
                      [&](Value value) {
                          workload.layout.dimensions = dimensions_of(value);
                          workload.layout_line = value.line;
                          validate_layout(workload.layout);
                      }},
                     {"groups", [&](Value value) { read_groups(value, workload, lists); }},
                     {"step", [&](Value value) { workload.step = entries_in(value, 0, lists); }}});
    if (workload.step.empty()) refuse(root, "the workload has no step. Add step: with a list of calls.");
    check_rank_count(workload);
    check_names(workload);
    return workload;
}

}  // namespace

std::string name_of_file(const std::string& file) {
    std::filesystem::path path = file;
    if (to_lower(path.extension().string()) == ".gz") path.replace_extension();
    std::string name = path.stem().string().substr(0, 64);
    std::ranges::replace_if(
        name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
    name.erase(0, name.find_first_not_of("-."));
    return name.empty() ? "workload" : name;
}

std::string load_workload_text(const std::string& path) {
    std::string text(max_workload_bytes + 1, '\0');
    text.resize(open_log(path)->rdbuf()->sgetn(text.data(), std::ssize(text)));
    if (text.size() > max_workload_bytes) {
        throw UsageError(fmt::format("{} is larger than {}, the limit for a workload. Use repeat to shorten it.",
                                     log_name(path), format_bytes(max_workload_bytes)));
    }
    return text;
}

Workload parse_workload(const std::string& text, const std::string& file) {
    return in_file(file, [&] {
        std::istringstream bytes(text);
        return workload_in(read_yaml(bytes, std::min(text.size(), max_workload_bytes)), file);
    });
}

}  // namespace rollcall::workload
