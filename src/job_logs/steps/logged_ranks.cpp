#include "job_logs/steps/logged_ranks.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "core/errors.hpp"
#include "job_logs/steps/connected_sets.hpp"

namespace rollcall::job_logs::steps {
namespace {

/// For each communicator, which of the logged ranks is each of its members.
using LoggedMembers = std::map<std::string, std::map<int, int>>;

/// Returns nothing if two ranks claim to be one member.
std::optional<LoggedMembers> members_by_id(const std::vector<LoggedRank>& ranks) {
    LoggedMembers members;
    for (int index = 0; index < std::ssize(ranks); ++index) {
        for (const LoggedCommunicator& each : ranks[index].communicators)
            if (!each.id.empty() && members[each.id].try_emplace(each.member, index).first->second != index) return {};
    }
    return members;
}

LoggedMembers find_logged_members(std::vector<LoggedRank>& ranks) {
    if (auto members = members_by_id(ranks)) return std::move(*members);
    for (LoggedRank& rank : ranks)
        for (LoggedCommunicator& each : rank.communicators) each.id = each.numbered_id;
    if (auto members = members_by_id(ranks)) return std::move(*members);
    throw UsageError("two processes log the same rank of one communicator. Give the logs of one run only.");
}

/// The indexes of the ranks of the job that logged the most calls.
std::vector<int> busiest_job(const std::vector<LoggedRank>& ranks, const LoggedMembers& members) {
    ConnectedSets jobs(ranks.size());
    for (const auto& [id, known] : members)
        for (const auto& [member, index] : known) jobs.join(index, known.begin()->second);
    std::vector<std::size_t> calls(ranks.size());
    for (int index = 0; index < std::ssize(ranks); ++index)
        calls[jobs.set_of(index)] += ranks[index].step.recorded_calls;
    const auto busiest = std::ranges::max_element(calls) - calls.begin();
    std::vector<int> indexes;
    for (int index = 0; index < std::ssize(ranks); ++index)
        if (jobs.set_of(index) == busiest) indexes.push_back(index);
    return indexes;
}

/// The only evenly spaced group that has these members and no other logged rank, or else no ranks.
std::vector<int> evenly_spaced(const std::map<int, int>& known, int size, const std::vector<bool>& is_logged) {
    const auto world = static_cast<int>(is_logged.size());
    const auto [some_member, some_rank] = *known.begin();
    std::vector<int> found;
    for (int stride = 1; stride <= world / size; ++stride) {
        if (world % (stride * size) != 0 || some_rank / stride % size != some_member) continue;
        std::vector<int> ranks;
        for (int member = 0; member < size; ++member) {
            const int rank = some_rank + (member - some_member) * stride;
            if (known.contains(member) ? known.at(member) == rank : !is_logged[rank]) ranks.push_back(rank);
        }
        if (std::ssize(ranks) < size) continue;
        if (!found.empty()) return {};
        found = std::move(ranks);
    }
    return found;
}

}  // namespace

NumberedRanks number_logged_ranks(std::vector<LoggedRank> ranks) {
    // A process may be in two files, such as its own and the job's. The copy with more calls sorts first.
    const auto writer = [](const LoggedRank& rank) {
        return std::tuple(rank.host.size(), rank.host, rank.device, rank.pid);
    };
    std::ranges::sort(ranks, {}, [&](const LoggedRank& rank) {
        return std::tuple(writer(rank), ~rank.step.recorded_calls, ~rank.communicators.size());
    });
    ranks.erase(std::ranges::unique(ranks, {}, writer).begin(), ranks.end());
    const LoggedMembers members = find_logged_members(ranks);
    const std::vector<int> job = busiest_job(ranks, members);

    NumberedRanks numbered;
    if (job.size() < ranks.size()) numbered.remarks.insert("The logs hold several jobs. This one made the most calls.");
    const LoggedCommunicator* largest = nullptr;
    for (const int index : job)
        for (const LoggedCommunicator& each : ranks[index].communicators)
            if (!each.id.empty() && (largest == nullptr || each.size > largest->size)) largest = &each;
    if (largest == nullptr) throw UsageError("the INIT lines have no commId. Log the job with NCCL 2.17 or later.");
    std::vector<int> numbers(ranks.size(), -1);
    const bool has_world = members.at(largest->id).size() == job.size();
    if (has_world) {
        numbered.world_size = largest->size;
        for (const auto& [member, index] : members.at(largest->id)) numbers[index] = member;
    } else {
        numbered.remarks.insert(
            "No communicator holds every rank, so ranks are numbered by host name and then by GPU.");
        for (const int index : job) numbers[index] = numbered.world_size++;
    }
    std::vector<bool> is_logged(numbered.world_size);
    for (const int index : job) is_logged[numbers[index]] = true;

    std::map<std::string, std::vector<int>> lists;
    const auto list_of_members = [&](const LoggedCommunicator& communicator) -> const std::vector<int>& {
        const auto [list, is_new] = lists.try_emplace(communicator.id);
        if (!is_new || communicator.id.empty()) return list->second;
        std::map<int, int> known = members.at(communicator.id);
        for (auto& [member, index] : known) index = numbers[index];
        if (std::ssize(known) == communicator.size) {
            for (const auto& [member, rank] : known) list->second.push_back(rank);
        } else if (has_world) {
            list->second = evenly_spaced(known, communicator.size, is_logged);
            numbered.remarks.insert("A communicator whose members did not all log is taken to be evenly spaced.");
        }
        return list->second;
    };
    for (const int index : job) {
        RankStep& step = ranks[index].step;
        bool is_known = true;
        for (RecordedGroup& group : step.groups) {
            if (group.size == numbered.world_size && group.own_member == numbers[index]) continue;
            group.members = list_of_members(ranks[index].communicators[group.communicator]);
            is_known = is_known && !group.members.empty();
        }
        if (is_known) numbered.steps[numbers[index]] = std::move(step);
    }
    if (numbered.steps.empty())
        throw UsageError("the logs do not tell which ranks are in each communicator. Give the logs of all ranks.");
    return numbered;
}

}  // namespace rollcall::job_logs::steps
