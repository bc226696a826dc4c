#include <algorithm>

#include "job_logs/culprits/chain_heads.hpp"

// Every live rank writes a dump, so a rank without one has probably died. But its dump may also have been lost while it
// only waited.

namespace rollcall::job_logs {
namespace {

bool waits_for(const JobRank& rank, int missing) {
    return rank.inside != nullptr && std::ranges::count(rank.inside->without_dump, missing) > 0;
}

const JobGroup* sibling_of(const JobGroup& group, const JobRank& rank) {
    if (rank.progress_in(group) != nullptr) return &group;
    const auto found = std::ranges::find(rank.groups, group.kind, &JobGroup::kind);
    return found == rank.groups.end() || (*found)->members.size() != group.members.size() ? nullptr : *found;
}

/// Whether the stages next to `missing` are behind those of the pipeline `sibling`, without waiting for it.
bool is_pipeline_behind(const WaitingJob& job, const JobGroup& group, const JobGroup& sibling, int missing) {
    const std::size_t size = group.members.size();
    const std::size_t stage = std::ranges::find(group.members, missing) - group.members.begin();
    for (const std::size_t next : {stage - 1, stage + 1}) {
        if (next >= size) continue;
        const JobRank* own = job.find(group.members[next]);
        const JobRank* other = job.find(sibling.members[next]);
        if (own == nullptr) return true;
        if (waits_for(*own, missing) || other == nullptr) continue;
        if (&group == &sibling) return true;
        const GroupProgress* own_progress = own->progress_in(group);
        const GroupProgress* other_progress = other->progress_in(sibling);
        if (own_progress != nullptr && other_progress != nullptr &&
            own_progress->status_completed < other_progress->status_completed)
            return true;
    }
    return false;
}

/// Whether `missing` may be in an earlier call than `awaited`, because one of its groups has not come as far as the
/// like group of a rank that is there.
bool may_wait_elsewhere(const WaitingJob& job, const AwaitedCall& awaited, int missing,
                        const std::vector<const JobGroup*>& groups) {
    const JobRank& waiter = *awaited.inside.front();
    // No dump lists a group whose members all lack one.
    for (const JobGroup* group : waiter.groups)
        if (group->members.size() > 1 && group->members.size() <= job.ranks_without_dump().size() &&
            std::ranges::find(groups, group->kind, &JobGroup::kind) == groups.end() && !awaited.call().is_transfer())
            return true;
    for (const JobGroup* group : groups) {
        const JobGroup* sibling = sibling_of(*group, waiter);
        if (sibling == nullptr) continue;
        if (group->has_transfers && group->members.size() < job.size() &&
            (sibling != group || group == awaited.group) && is_pipeline_behind(job, *group, *sibling, missing))
            return true;
        if (sibling == group || group->finished >= waiter.finished_in(*sibling)) continue;
        const bool all_wait_for_it = std::ranges::all_of(group->members, [&](int member) {
            const JobRank* rank = job.find(member);
            return member == missing || (rank != nullptr && waits_for(*rank, missing));
        });
        if (!all_wait_for_it) return true;
    }
    return false;
}

}  // namespace

void blame_missing_dumps(const WaitingJob& job, const std::set<int>& cleared, bool has_other_cause, ChainHeads& heads) {
    const std::vector<int>& missing = job.ranks_without_dump();
    // With more, the files were probably not collected from every host.
    const bool are_few = 4 * missing.size() <= job.size() || (missing.size() == 1 && job.size() > 2);
    if (missing.empty() || !are_few) return;

    std::map<int, std::vector<const JobGroup*>> groups_of;
    for (const JobGroup& group : job.groups())
        for (const int member : group.members)
            if (job.find(member) == nullptr) groups_of[member].push_back(&group);

    const bool needs_proof = has_other_cause || missing.size() > 1;
    bool has_blamed = false;
    for (const AwaitedCall& awaited : job.calls()) {
        if (!awaited.absent.empty() || awaited.without_dump.size() != 1) continue;
        const int rank = awaited.without_dump.front();
        if (cleared.contains(rank) || (needs_proof && may_wait_elsewhere(job, awaited, rank, groups_of[rank])))
            continue;
        heads.blame(rank, DumpFault::no_dump, awaited.inside.front());
        has_blamed = true;
    }

    // Consecutive ranks, as on one host, die together. So may two ranks, if neither is the only one that a call lacks.
    const bool are_consecutive = static_cast<std::size_t>(missing.back() - missing.front()) + 1 == missing.size();
    if (has_other_cause || !(missing.size() > 2 ? are_consecutive : !has_blamed)) return;
    for (const AwaitedCall& awaited : job.calls())
        for (const int rank : awaited.without_dump)
            if (awaited.absent.empty() && !cleared.contains(rank))
                heads.blame(rank, DumpFault::no_dump, awaited.inside.front());
}

}  // namespace rollcall::job_logs
