#include "job_logs/steps/job_layout.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>

namespace rollcall::job_logs::steps {
namespace {

std::vector<int> ascending(std::vector<int> ranks) {
    std::ranges::sort(ranks);
    return ranks;
}

/// `strides` has 1, the number of ranks, and the stride of each other dimension. Returns none unless each divides the
/// next.
std::vector<JobDimension> dimensions_between(const std::set<std::int64_t>& strides) {
    std::vector<JobDimension> dimensions;
    for (auto inner = strides.begin(), outer = std::next(inner); outer != strides.end(); inner = outer++) {
        if (*outer % *inner != 0) return {};
        dimensions.push_back({static_cast<int>(*inner), static_cast<int>(*outer / *inner)});
    }
    return dimensions;
}

std::vector<int> differing_dimensions(const std::vector<int>& ranks, const std::vector<JobDimension>& dimensions) {
    std::vector<int> spanned;
    for (int index = 0; index < std::ssize(dimensions); ++index) {
        const auto differs = [&](int rank) {
            return dimensions[index].position(rank) != dimensions[index].position(ranks.front());
        };
        if (std::ranges::any_of(ranks, differs)) spanned.push_back(index);
    }
    return spanned;
}

bool fills_dimensions(const std::vector<int>& members, const std::vector<JobDimension>& dimensions) {
    std::size_t size = 1;
    for (const int index : differing_dimensions(members, dimensions)) size *= dimensions[index].size;
    return size == members.size();
}

/// Adds the strides at which the runs of evenly spaced members begin and end.
std::set<std::int64_t> with_strides_of(const std::vector<int>& members, std::set<std::int64_t> strides) {
    for (std::size_t step = 1; step < members.size();) {
        const std::int64_t stride = members[step] - members[0];
        std::size_t run = 2;
        while (run * step < members.size() && members[run * step] - members[(run - 1) * step] == stride) ++run;
        strides.insert({stride, stride * static_cast<std::int64_t>(run)});
        step *= run;
    }
    return strides;
}

std::vector<JobDimension> infer_dimensions(const RecordedSteps& recorded) {
    std::map<const std::vector<int>*, std::size_t> uses;
    std::set<std::int64_t> distances;
    for (const auto& [rank, step] : recorded.steps()) {
        std::vector<std::size_t> calls(step.groups.size());
        for (const RecordedCall& call : *step.calls) {
            // PyTorch makes a communicator for each pair that sends without a batch. Such pairs overlap.
            if (!call.is_transfer() || step.groups[call.group].members->size() > 2) ++calls[call.group];
            if (call.is_transfer()) distances.insert(std::abs(peer_rank(call, step.groups[call.group]) - rank));
        }
        for (std::size_t group = 0; group < calls.size(); ++group)
            if (calls[group] > 0) uses[step.groups[group].members] += calls[group];
    }
    std::vector<std::pair<std::size_t, std::vector<int>>> busiest_first;
    busiest_first.reserve(uses.size());
    for (const auto& [members, calls] : uses) busiest_first.emplace_back(calls, ascending(*members));
    std::ranges::sort(busiest_first, std::greater<>());

    std::set<std::int64_t> strides = {1, recorded.world_size()};
    const auto fits = [&](const std::set<std::int64_t>& wanted) {
        return *wanted.begin() == 1 && *wanted.rbegin() == recorded.world_size() && !dimensions_between(wanted).empty();
    };
    for (const auto& [calls, members] : busiest_first) {
        const std::set<std::int64_t> wanted = with_strides_of(members, strides);
        if (fits(wanted) && fills_dimensions(members, dimensions_between(wanted))) strides = wanted;
    }
    for (const std::int64_t distance : distances) {
        std::set<std::int64_t> wanted = strides;
        wanted.insert(distance);
        // A longer distance in a dimension that has neighbours is no new dimension.
        if (fits(wanted) && !distances.contains(*std::prev(strides.upper_bound(distance)))) strides = wanted;
    }
    return dimensions_between(strides);
}

}  // namespace

int GroupFamily::member_of(int rank) const {
    const std::vector<int>& members = groups[group_of[rank]];
    return static_cast<int>(std::ranges::lower_bound(members, rank) - members.begin());
}

bool GroupFamily::add(const std::vector<int>& members) {
    const auto is_free = [&](int rank) { return rank >= 0 && rank < std::ssize(group_of) && group_of[rank] < 0; };
    if (!std::ranges::all_of(members, is_free)) return false;
    for (const int rank : members) group_of[rank] = static_cast<int>(groups.size());
    groups.push_back(members);
    return true;
}

JobLayout::JobLayout(const RecordedSteps& recorded)
    : dimensions(infer_dimensions(recorded)), ranks_(recorded.world_size()) {}

int JobLayout::family_along(const std::vector<int>& spanned) {
    const auto index =
        static_cast<int>(std::ranges::find(families, spanned, &GroupFamily::dimensions) - families.begin());
    if (index < std::ssize(families)) return index;
    GroupFamily family{.dimensions = spanned, .group_of = std::vector<int>(ranks_)};
    for (int rank = 0; rank < ranks_; ++rank) {
        int first = rank;
        for (const int each : spanned) first -= dimensions[each].position(rank) * dimensions[each].stride;
        if (first == rank) family.groups.emplace_back();
        family.group_of[rank] = first == rank ? static_cast<int>(family.groups.size()) - 1 : family.group_of[first];
        family.groups[family.group_of[rank]].push_back(rank);
    }
    families.push_back(std::move(family));
    return index;
}

int JobLayout::family_of(const std::vector<int>& members) {
    const auto [known, is_new] = known_families_.try_emplace(&members);
    int& index = known->second;
    if (!is_new) return index;
    if (members.empty()) return index = family_along(differing_dimensions({0, ranks_ - 1}, dimensions));
    const std::vector<int> sorted = ascending(members);
    if (fills_dimensions(sorted, dimensions)) return index = family_along(differing_dimensions(sorted, dimensions));
    for (index = 0; index < std::ssize(families); ++index) {
        GroupFamily& family = families[index];
        if (!family.is_listed()) continue;
        const int shift = sorted.front() - family.groups.front().front();
        if (!std::ranges::equal(family.groups.front(), sorted,
                                [&](int one, int other) { return one + shift == other; }))
            continue;
        const int group = family.group_of[sorted.front()];
        if (group >= 0 ? family.groups[group] == sorted : family.add(sorted)) return index;
    }
    families.push_back({.group_of = std::vector<int>(ranks_, -1)});
    families.back().add(sorted);
    return index;
}

int JobLayout::family_of_transfer(int rank, int peer, const std::vector<int>& members) {
    const std::vector<int> spanned = differing_dimensions({rank, peer}, dimensions);
    for (const int index : spanned) dimensions[index].has_transfers = true;
    return spanned.size() == 1 ? family_along(spanned) : family_of(members);
}

int peer_rank(const RecordedCall& transfer, const RecordedSteps::Group& group) {
    const int member = group.own_member + transfer.peer;
    return group.members->empty() ? member : (*group.members)[member];
}

}  // namespace rollcall::job_logs::steps
