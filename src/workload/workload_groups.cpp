#include "workload/workload_groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/spelling.hpp"
#include "core/text.hpp"
#include "workload/line_error.hpp"
#include "workload/send.hpp"

namespace rollcall::workload {
namespace {

struct KnownNames {
    std::vector<std::string> dimensions;
    std::vector<std::string> groups;  ///< the dimensions too
};

void check_call_names(const WorkloadCall& call, const KnownNames& known) {
    if (std::ranges::count(known.groups, call.group) == 0) {
        throw UsageError(fmt::format(
            "'{:.80}' is not a group. The nearest is '{}'. Correct the name, or add it to the layout or to groups. A "
            "dimension may have the size 1. The groups are {}.",
            call.group, nearest_spelling(call.group, known.groups), list_of(known.groups)));
    }
    for (const Positions& each : call.only.positions) {
        if (std::ranges::count(known.dimensions, each.dimension) > 0) continue;
        throw UsageError(fmt::format("only: '{:.80}' is not a dimension. Use ranks{}{}.", each.dimension,
                                     known.dimensions.empty() ? "" : ", or one of ", list_of(known.dimensions)));
    }
}

void check_entry_names(const std::vector<StepEntry>& entries, const KnownNames& known) {
    for (const StepEntry& entry : entries) {
        check_entry_names(entry.block, known);
        if (entry.block.empty()) at_line(entry.line, [&] { check_call_names(entry.call, known); });
    }
}

Partition listed_partition(const ListedGroups& listed, const std::vector<Rank>& ranks) {
    constexpr int unlisted = -1;
    Partition partition{listed.name, "", 1, ranks};
    for (Rank& rank : partition.ranks) rank.group = unlisted;
    int number = 0;
    for (const std::vector<int>& members : listed.members) {
        for (const int rank : members) {
            if (rank < 0 || rank >= std::ssize(ranks)) {
                throw YamlError(listed.line,
                                fmt::format("{}: rank {} is not in the job, whose ranks are 0 to {}. Correct the list.",
                                            listed.name, rank, ranks.size() - 1));
            }
            partition.ranks[rank].group = number;
        }
        partition.members = std::max(partition.members, static_cast<int>(members.size()));
        ++number;
    }
    for (Rank& rank : partition.ranks) {
        if (rank.group == unlisted) rank.group = number++;
    }
    return partition;
}

}  // namespace

void check_names(const Workload& workload) {
    at_line(workload.layout_line, [&] { validate_layout(workload.layout); });
    KnownNames known{.groups = {world_name}};
    for (const Dimension& each : workload.layout.dimensions) {
        known.dimensions.push_back(each.name);
        known.groups.push_back(each.name);
    }
    for (const CombinedGroup& each : workload.layout.groups) known.groups.push_back(each.name);
    for (const ListedGroups& each : workload.listed_groups) {
        if (std::ranges::count(known.groups, each.name) > 0) {
            throw YamlError(each.line,
                            fmt::format("'{}' is named twice. Give each dimension and group its own name.", each.name));
        }
        known.groups.push_back(each.name);
    }
    check_entry_names(workload.step, known);
}

WorkloadGroups::WorkloadGroups(const Workload& workload, const std::vector<Rank>& ranks)
    : ranks_(static_cast<int>(ranks.size())), listed_(workload.listed_groups) {
    if (workload.ranks != 0 && workload.ranks != ranks_) {
        throw YamlError(workload.layout_line,
                        fmt::format("the workload is for {}, but the job has {}. Start it on {}, or replace ranks{} "
                                    "with a layout that has an auto dimension, such as tp=8,dp=auto.",
                                    count_of(workload.ranks, "rank"), ranks_, count_of(workload.ranks, "rank"),
                                    listed_.empty() ? "" : " and the lists of ranks"));
    }
    if (workload.layout.dimensions.empty()) {
        plan_ = plan_layout({{{world_name, ranks_}}}, ranks);
        plan_.partitions.resize(1);
    } else {
        plan_ = plan_layout(workload.layout, ranks);
    }
    if (!plan_.findings.empty()) throw YamlError(workload.layout_line, plan_.findings.front().text);
    for (const ListedGroups& listed : listed_) plan_.partitions.push_back(listed_partition(listed, ranks));
}

const Partition* WorkloadGroups::partition(const std::string& name) const {
    const auto found = std::ranges::find(plan_.partitions, name, &Partition::name);
    return found == plan_.partitions.end() ? nullptr : &*found;
}

ChosenGroups WorkloadGroups::choose(const std::string& name, const Selection& only) const {
    const std::vector<bool> is_selected = selected_ranks(only);
    const Partition* const divided = partition(name);
    if (divided == nullptr) return {};
    const auto listed = std::ranges::find(listed_, name, &ListedGroups::name);
    ChosenGroups chosen;
    std::set<int> sizes;
    bool holds_a_group = false;
    for (const Group& group : groups_of(divided->ranks)) {
        if (listed != listed_.end() && std::cmp_greater_equal(group.number, listed->members.size())) continue;
        std::vector<int> left_out;
        for (const int rank : group.ranks) {
            if (!is_selected[rank]) left_out.push_back(rank);
        }
        if (left_out.size() == group.ranks.size()) {
            chosen.is_all = false;
            continue;
        }
        if (!left_out.empty()) {
            throw UsageError(fmt::format(
                "the ranks' calls do not match: in the {} group of ranks {}, only leaves out {} {}, so the others "
                "would wait forever. Make only hold whole groups. To choose the ends of a send, use from and to.",
                name, fold_ranges(group.ranks), left_out.size() == 1 ? "rank" : "ranks", fold_ranges(left_out)));
        }
        holds_a_group = true;
        if (group.ranks.size() == 1) continue;
        chosen.numbers.push_back(group.number);
        sizes.insert(static_cast<int>(group.ranks.size()));
    }
    if (!holds_a_group)
        throw UsageError(fmt::format("only holds no rank of a {} group. Correct it, or remove the call.", name));
    std::ranges::sort(chosen.numbers);
    chosen.sizes.assign(sizes.begin(), sizes.end());
    return chosen;
}

std::vector<bool> WorkloadGroups::selected_ranks(const Selection& only) const {
    std::vector<bool> is_selected(ranks_, only.ranks.empty());
    for (const int rank : only.ranks) {
        if (rank < 0 || rank >= ranks_) {
            throw UsageError(fmt::format("only: rank {} is not in the job, whose ranks are 0 to {}. Correct the list.",
                                         rank, ranks_ - 1));
        }
        is_selected[rank] = true;
    }
    int stride = 1;
    for (const auto& [name, size] : plan_.dimensions) {
        const auto condition = std::ranges::find(only.positions, name, &Positions::dimension);
        if (condition != only.positions.end()) {
            std::vector<bool> is_listed(size);
            for (const int position : condition->positions) {
                const int place = counted_from_start(position, size);
                if (place < 0 || place >= size) {
                    throw UsageError(fmt::format(
                        "only: the layout {} has no position {} in {}. Give one from 0 to {}, or -1 for the last.",
                        plan_.layout, position, name, size - 1));
                }
                is_listed[place] = true;
            }
            for (int rank = 0; rank < ranks_; ++rank) {
                if (!is_listed[rank / stride % size]) is_selected[rank] = false;
            }
        }
        stride *= size;
    }
    return is_selected;
}

}  // namespace rollcall::workload
