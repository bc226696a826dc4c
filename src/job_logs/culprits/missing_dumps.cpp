#include <algorithm>

#include "job_logs/culprits/chain_heads.hpp"

// Every live rank writes a dump, so a rank without one has probably died. But its dump may also have been lost while it
// only waited.

namespace rollcall::job_logs {
namespace {

/// The rank's next call of `group`, or nothing if an earlier call keeps it from there.
std::span<const OpenCall> reached_call(const WaitingJob& job, const JobRank& rank, const JobGroup& group) {
    const auto next = std::ranges::find(rank.open, &group, [&](const OpenCall& call) { return &rank.group_of(call); });
    if (next == rank.open.end() || !job.has_reached(rank, *next)) return {};
    return first_batch({next, rank.open.end()});
}

const JobGroup* sibling_of(const JobGroup& group, const JobRank& rank) {
    if (rank.progress_in(group) != nullptr) return &group;
    const auto found = std::ranges::find(rank.groups, group.kind, &JobGroup::kind);
    return found == rank.groups.end() ? nullptr : *found;
}

struct MissingRank {
    std::vector<const JobGroup*> groups;
    std::vector<DumpBlame> waits;  ///< the calls that lack only this rank

    bool is_awaited_in(const JobGroup& group, const JobRank* by = nullptr) const {
        return std::ranges::any_of(waits, [&](const DumpBlame& wait) {
            return &wait.waiter->group_of(*wait.call) == &group && (by == nullptr || wait.waiter == by);
        });
    }
};

void add_collective_wait(const WaitingJob& job, const JobGroup& group, MissingRank& missing) {
    DumpBlame wait{DumpFault::no_dump};
    for (const int member : group.members) {
        const JobRank* rank = job.find(member);
        if (rank == nullptr) continue;
        const auto call = reached_call(job, *rank, group);
        if (call.empty() || call.front().is_transfer()) return;
        if (wait.waiter == nullptr) wait = {DumpFault::no_dump, rank, &call.front()};
    }
    if (wait.waiter != nullptr) missing.waits.push_back(wait);
}

std::map<int, MissingRank> find_missing_ranks(const WaitingJob& job) {
    std::map<int, MissingRank> missing;
    for (const JobGroup& group : job.groups()) {
        std::vector<int> members = group.members;
        std::erase_if(members, [&](int member) { return job.find(member) != nullptr; });
        for (const int member : members) missing[member].groups.push_back(&group);
        if (members.size() == 1) add_collective_wait(job, group, missing[members.front()]);
    }
    for (const JobRank& rank : job.ranks()) {
        for (const JobGroup* group : rank.groups) {
            if (!group->has_transfers) continue;
            for (const OpenCall& call : reached_call(job, rank, *group))
                if (const auto peer = missing.find(rank.peer_of(call)); peer != missing.end())
                    peer->second.waits.push_back({DumpFault::no_dump, &rank, &call});
        }
    }
    for (auto& [number, rank] : missing)
        std::ranges::stable_sort(rank.waits, {}, [](const DumpBlame& wait) {
            return std::pair(wait.call->is_transfer(), wait.call->record);
        });
    return missing;
}

/// Whether a stage next to `number` is behind that of the pipeline `sibling`, without waiting for `number`.
bool is_pipeline_behind(const WaitingJob& job, const JobGroup& group, const JobGroup& sibling, int number,
                        const MissingRank& missing) {
    const std::size_t stage = std::ranges::find(group.members, number) - group.members.begin();
    for (const std::size_t next : {stage - 1, stage + 1}) {
        if (next >= group.members.size()) continue;
        const JobRank* own = job.find(group.members[next]);
        const JobRank* other = job.find(sibling.members[next]);
        if (own == nullptr) return true;
        if (missing.is_awaited_in(group, own) || other == nullptr) continue;
        if (&group == &sibling) return true;
        const GroupProgress* own_progress = own->progress_in(group);
        const GroupProgress* other_progress = other->progress_in(sibling);
        if (own_progress == nullptr || other_progress == nullptr) continue;
        // Its transfers with its other neighbour do not hold `number` back.
        const auto transfer = std::ranges::find_if(own->open, [&](const OpenCall& call) {
            return &own->group_of(call) == &group && own->peer_of(call) == number;
        });
        const std::int64_t completed =
            transfer == own->open.end() ? own_progress->status_completed : transfer->number - 1;
        if (completed < other_progress->status_completed) return true;
    }
    return false;
}

/// Whether the waiting rank may have used `group` since the last call that it finished together with the missing one.
bool was_used_before(const DumpBlame& wait, const JobGroup& group) {
    const RankSummary& summary = *wait.waiter->summary;
    if (wait.call->is_transfer() || !summary.has_finished_entries) return true;
    for (std::size_t i = summary.history.size(); i-- > 0;) {
        const RecordedCall& call = summary.history[i];
        if (call.record >= wait.call->record) continue;
        if (call.group == wait.call->group) return false;
        if (call.group == RecordedCall::no_group ? group.has_transfers : wait.waiter->groups[call.group] == &group)
            break;
    }
    return true;
}

/// Whether rank `number` may be in an earlier call than that of `wait`, because one of its groups has not come as far
/// as the like group of `model`, a rank that has come to that call.
bool is_behind(const WaitingJob& job, const DumpBlame& wait, const JobRank& model, int number,
               const MissingRank& missing, const ChainHeads& heads) {
    // No dump lists a group whose members all lack one.
    for (const JobGroup* group : model.groups)
        if (group->members.size() > 1 && group->members.size() <= job.ranks_without_dump().size() &&
            was_used_before(wait, *group) && std::ranges::count(missing.groups, group->kind, &JobGroup::kind) == 0)
            return true;
    return std::ranges::any_of(missing.groups, [&](const JobGroup* group) {
        const JobGroup* sibling = sibling_of(*group, model);
        if (sibling == nullptr || !was_used_before(wait, *sibling)) return false;
        const bool is_pipeline = group->has_transfers && group->members.size() < job.size();
        if (is_pipeline && is_pipeline_behind(job, *group, *sibling, number, missing)) return true;
        if (sibling == group || missing.is_awaited_in(*group)) return false;
        if (!wait.call->is_transfer() || &model != wait.waiter) return group->finished < model.finished_in(*sibling);
        // The other end of a transfer is of another stage, so its counts say nothing.
        return std::ranges::any_of(group->members, [&](int member) {
            return member != number && (heads.blamed.contains(member) || job.find(member) == nullptr);
        });
    });
}

/// Whether `peer` has the part of rank `number` in a like group, where the call of `wait` has ended.
bool has_passed(const WaitingJob& job, const DumpBlame& wait, const JobRank& peer, int number) {
    const JobGroup& group = wait.waiter->group_of(*wait.call);
    const JobGroup* sibling = sibling_of(group, peer);
    if (sibling == nullptr || sibling == &group) return false;
    if (!wait.call->is_transfer())
        return peer.may_share_stage(*wait.waiter) && peer.finished_in(*sibling) >= wait.call->number;

    const auto counterpart = [&](int member) {
        const std::size_t place = std::ranges::find(group.members, member) - group.members.begin();
        return place < sibling->members.size() ? job.find(sibling->members[place]) : nullptr;
    };
    const JobRank* other_end = counterpart(wait.waiter->rank());
    const GroupProgress* progress = other_end == nullptr ? nullptr : other_end->progress_in(*sibling);
    return counterpart(number) == &peer && progress != nullptr && progress->status_completed >= wait.call->number;
}

/// One rank that came to the call with no more than what rank `number` had shows that nothing held it back.
bool may_wait_elsewhere(const WaitingJob& job, const DumpBlame& wait, int number, const MissingRank& missing,
                        const ChainHeads& heads) {
    // More would take quadratic time, and most peers have come equally far.
    constexpr std::size_t max_peers_in_group = 16;
    for (const JobGroup* group : missing.groups) {
        for (const int member : std::span(group->members).first(std::min(group->members.size(), max_peers_in_group))) {
            const JobRank* peer = job.find(member);
            if (peer != nullptr && !heads.blamed.contains(member) && has_passed(job, wait, *peer, number) &&
                !is_behind(job, wait, *peer, number, missing, heads))
                return false;
        }
    }
    return is_behind(job, wait, *wait.waiter, number, missing, heads);
}

/// Whether the call would not end even if the rank without a dump were in it.
bool is_explained(const DumpBlame& wait, const ChainHeads& heads) {
    if (wait.call->is_transfer()) return heads.blamed.contains(wait.waiter->rank());
    const JobGroup& group = wait.waiter->group_of(*wait.call);
    return std::ranges::any_of(group.members, [&](int member) { return heads.blamed.contains(member); }) ||
           std::ranges::any_of(heads.mismatched,
                               [&](const AwaitedCall* call) { return call && call->group == &group; });
}

}  // namespace

void blame_missing_dumps(const WaitingJob& job, const std::set<int>& cleared, bool has_other_cause, ChainHeads& heads) {
    const std::vector<int>& numbers = job.ranks_without_dump();
    // With more, the files were probably not collected from every host.
    const bool are_few = 4 * numbers.size() <= job.size() || (numbers.size() == 1 && job.size() > 2);
    if (numbers.empty() || !are_few) return;

    const bool needs_proof = has_other_cause || numbers.size() > 1;
    bool has_blamed = false;
    for (const auto& [number, missing] : find_missing_ranks(job)) {
        if (cleared.contains(number)) continue;
        // It may be in any one of these calls, which then keeps it from the others.
        if (std::ranges::any_of(missing.waits, [&](const DumpBlame& wait) { return is_explained(wait, heads); }))
            continue;
        for (const DumpBlame& wait : missing.waits) {
            if (needs_proof && may_wait_elsewhere(job, wait, number, missing, heads)) continue;
            heads.blamed.emplace(number, wait);
            has_blamed = true;
        }
    }

    // Consecutive ranks, as on one host, die together. So may two ranks that one call lacks, if neither stands out.
    const bool are_consecutive = static_cast<std::size_t>(numbers.back() - numbers.front()) + 1 == numbers.size();
    if (has_other_cause || (numbers.size() > 2 ? !are_consecutive : has_blamed)) return;
    for (const AwaitedCall& awaited : job.calls())
        for (const int rank : awaited.without_dump)
            if (awaited.absent.empty() && (numbers.size() > 2 || awaited.without_dump.size() == numbers.size()) &&
                !cleared.contains(rank))
                heads.blame(rank, DumpFault::no_dump, awaited.inside.front());
}

}  // namespace rollcall::job_logs
