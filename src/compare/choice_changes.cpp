#include "compare/choice_changes.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/algorithm_names.hpp"

namespace rollcall {
namespace {

AlgorithmChoice choice_in(const std::vector<const TimedRun*>& runs, const CaseKey& which) {
    std::map<AlgorithmChoice, int> counts;
    int known = 0;
    for (const TimedRun* run : runs) {
        const auto found = run->choices.find(which);
        if (found == run->choices.end() || !run->times_us.contains(which)) continue;
        ++counts[found->second];
        ++known;
    }
    AlgorithmChoice shared = counts.empty() ? AlgorithmChoice{} : counts.begin()->first;
    for (const auto& [choice, count] : counts) {
        if (2 * count > known) return choice;
        shared = common_choice(shared, choice);
    }
    return shared;
}

/// The cases that changed from one algorithm and protocol to another, or only in their channels.
struct ChangedCases {
    std::set<std::uint64_t> sizes;
    std::vector<Row> before;
    std::vector<Row> after;
};

}  // namespace

void add_choices(const Sides& sides, std::vector<ComparedCase>& cases) {
    for (ComparedCase& each : cases) {
        each.base_choice = choice_in(sides.base, each.which);
        each.new_choice = choice_in(sides.fresh, each.which);
    }
}

std::vector<Change> choice_changes(const std::vector<ComparedCase>& cases) {
    std::map<std::pair<std::string, std::string>, ChangedCases> by_names;
    for (const ComparedCase& each : cases) {
        if (!choices_differ(each.base_choice, each.new_choice)) continue;
        ChangedCases& changed = by_names[{name_choice(each.base_choice), name_choice(each.new_choice)}];
        changed.sizes.insert(each.which.bytes);
        changed.before.push_back({.choice = each.base_choice});
        changed.after.push_back({.choice = each.new_choice});
    }
    std::vector<const ChangedCases*> by_size;
    by_size.reserve(by_names.size());
    for (const auto& [names, changed] : by_names) by_size.push_back(&changed);
    std::ranges::stable_sort(by_size, {}, [](const ChangedCases* changed) { return *changed->sizes.begin(); });

    std::vector<Change> changes;
    changes.reserve(by_size.size());
    for (const ChangedCases* changed : by_size) {
        changes.push_back({Change::Kind::algorithm, "algorithm", "NCCL's choice at " + list_sizes(changed->sizes),
                           describe_choices(choices_by_size(changed->before).front()),
                           describe_choices(choices_by_size(changed->after).front())});
    }
    return changes;
}

}  // namespace rollcall
