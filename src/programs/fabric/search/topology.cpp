#include "programs/fabric/search/topology.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "programs/fabric/search/topology_lines.hpp"
#include "system/lines.hpp"

namespace rollcall::search {
namespace {

/// One switch of the file, or several with the same children.
struct SwitchGroup {
    std::vector<std::string> names;
    std::set<std::string_view> nodes;  ///< those that no lower switch has
    std::set<int> children;
    std::set<std::string_view> reach;  ///< every node below
};

/// Children come before their parents.
class SwitchGroups {
public:
    SwitchGroups(const std::vector<SwitchLine>& lines, const std::string& file) : file_(file) {
        for (const SwitchLine& line : lines) lines_.emplace(line.name, &line);
        for (const SwitchLine& line : lines) place(line);
    }

    const std::vector<SwitchGroup>& all() const { return all_; }

private:
    static constexpr std::size_t most_tiers = 32;

    int place(const SwitchLine& line) {
        if (const auto known = placed_.find(line.name); known != placed_.end()) return known->second;
        if (const auto start = std::ranges::find(path_, line.name); start != path_.end()) {
            refuse_topology_line(file_, line.line,
                                 fmt::format("'{0}' is below itself: {1} > {0}. List only children under Switches=.",
                                             line.name, fmt::join(start, path_.end(), " > ")));
        }
        if (path_.size() > most_tiers) {
            refuse_topology_line(
                file_, line.line,
                fmt::format("the tree is more than {} switches deep. Remove some levels.", most_tiers));
        }
        path_.push_back(line.name);
        SwitchGroup made;
        for (const std::string& name : line.switches) {
            const auto child = lines_.find(name);
            if (child == lines_.end()) {
                refuse_topology_line(file_, line.line, fmt::format("no line has SwitchName={}. Add one.", name));
            }
            made.children.insert(place(*child->second));
        }
        path_.pop_back();
        for (const int child : made.children) made.reach.insert(all_[child].reach.begin(), all_[child].reach.end());
        for (const std::string& node : line.nodes) {
            if (made.reach.insert(node).second) made.nodes.insert(node);
        }
        const auto [same_children, is_new] = by_children_.try_emplace({made.nodes, made.children}, all_.size());
        if (is_new) all_.push_back(std::move(made));
        all_[same_children->second].names.push_back(line.name);
        return placed_[line.name] = same_children->second;
    }

    const std::string& file_;
    std::map<std::string_view, const SwitchLine*> lines_;
    std::map<std::string_view, int> placed_;
    std::map<std::pair<std::set<std::string_view>, std::set<int>>, int> by_children_;
    std::vector<std::string> path_;
    std::vector<SwitchGroup> all_;
};

std::string joined_name(const std::vector<std::string>& names) {
    constexpr std::size_t most_named = 4;
    if (names.size() <= most_named) return fmt::format("{}", fmt::join(names, "+"));
    return fmt::format("{}+{}+{} more", names[0], names[1], names.size() - 2);
}

Topology tree_of(const std::vector<SwitchGroup>& groups, const std::string& file) {
    Topology tree{.file = file};
    for (const SwitchGroup& group : groups) tree.switches.push_back({joined_name(group.names)});
    std::set<std::string> shared;
    const auto offer = [&](int& parent, int offered, std::string_view child) {
        if (parent >= 0) shared.emplace(child);
        if (parent < 0 || groups[offered].reach.size() < groups[parent].reach.size()) parent = offered;
    };
    for (int each = 0; each < std::ssize(groups); ++each) {
        for (const int child : groups[each].children) {
            if (!groups[child].reach.empty()) offer(tree.switches[child].parent, each, tree.switches[child].name);
        }
        for (const std::string_view node : groups[each].nodes) {
            offer(tree.leaves.try_emplace(std::string(node), -1).first->second, each, node);
        }
    }
    if (!shared.empty()) {
        tree.notes.push_back(
            fmt::format("{} has {} under several switches. Each is treated as under the switch with the fewest nodes.",
                        file, list_of({shared.begin(), shared.end()}, 4)));
    }
    return tree;
}

/// Slurm forms a larger block from blocks that are next to each other in the file, including blocks with no nodes.
void add_larger_blocks(const TopologyLines& read, Topology& tree) {
    const auto blocks = static_cast<std::uint64_t>(read.switches.size());
    std::vector<int> tops;
    tops.reserve(blocks);
    for (const SwitchLine& block : read.switches)
        tops.push_back(block.nodes.empty() ? -1 : tree.leaves.at(block.nodes.front()));
    for (std::size_t level = 1; level < read.block_sizes.size(); ++level) {
        const std::uint64_t width = read.block_sizes[level] / read.block_sizes.front();
        for (std::uint64_t first = 0; first < blocks; first += width) {
            const std::uint64_t end = std::min(first + width, blocks);
            const int larger = static_cast<int>(tree.switches.size());
            const std::string& name = read.switches[first].name;
            tree.switches.push_back({end - first == 1 ? name : name + ".." + read.switches[end - 1].name});
            for (std::uint64_t block = first; block < end; ++block) {
                if (tops[block] < 0) continue;
                tree.switches[tops[block]].parent = larger;
                tops[block] = larger;
            }
        }
    }
}

std::string without_domain(const std::string& host) {
    const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
    return is_address ? host : to_lower(host.substr(0, host.find('.')));
}

}  // namespace

Topology read_topology(std::istream& bytes, const std::string& name) {
    const TopologyLines read = read_topology_lines(bytes, name);
    Topology tree = tree_of(SwitchGroups(read.switches, name).all(), name);
    if (tree.leaves.empty()) {
        throw UsageError(one_line(fmt::format(
            "{} puts no node under a switch or in a block. Name Slurm's topology.conf, or leave out --topology.",
            name)));
    }
    if (read.has_blocks) add_larger_blocks(read, tree);
    return tree;
}

Topology read_topology(const std::string& path) { return read_topology(*open_log(path), log_name(path)); }

std::vector<Finding> apply_topology(const Topology& topology, Fabric& fabric) {
    // Nodes that differ only in their domain match only by their full names.
    std::map<std::string, int> by_short_name;
    for (const auto& [node, leaf] : topology.leaves) {
        const auto [entry, is_new] = by_short_name.emplace(without_domain(node), leaf);
        if (!is_new && entry->second != leaf) entry->second = -1;
    }
    std::vector<std::string> lacking;
    for (Host& host : fabric.hosts) {
        const auto exact = topology.leaves.find(host.name);
        const auto near = by_short_name.find(without_domain(host.name));
        host.leaf = exact != topology.leaves.end() ? exact->second : near != by_short_name.end() ? near->second : -1;
        if (host.leaf < 0) lacking.push_back(host.name);
    }
    fabric.switches = topology.switches;
    if (lacking.empty()) return {};
    const bool is_one = lacking.size() == 1;
    return {{.kind = Verdict::incomplete,
             .text = fmt::format("{} does not list {}, so the uplinks above {} were not tested. Add {} to the file, "
                                 "which has names such as {}.",
                                 topology.file, list_of(lacking), is_one ? "it" : "them", is_one ? "it" : "them",
                                 topology.leaves.begin()->first)}};
}

}  // namespace rollcall::search
