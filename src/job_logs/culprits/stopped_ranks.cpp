#include <algorithm>
#include <tuple>

#include "job_logs/culprits/chain_heads.hpp"

namespace rollcall::job_logs {
namespace {

struct Wait {
    const JobRank* waiter = nullptr;
    const OpenCall* call = nullptr;

    /// The first call that a rank missed is the one to report. Records only compare between ranks that run the same
    /// program, which the two ends of a transfer do not.
    auto order() const {
        return std::tuple(waiter->is_frozen, call != &waiter->open.front(), call->is_transfer(), call->record);
    }
};

/// For each rank, the earliest call that needs it and has not got it.
std::map<const JobRank*, Wait> find_first_waits(const WaitingJob& job) {
    std::map<const JobRank*, Wait> waits;
    const auto offer = [&](const JobRank* rank, const Wait& wait) {
        Wait& first = waits.emplace(rank, wait).first->second;
        if (wait.order() < first.order()) first = wait;
    };
    for (const AwaitedCall& awaited : job.calls())
        if (!awaited.call().is_transfer())
            for (const JobRank* rank : awaited.absent) offer(rank, {awaited.inside.front(), &awaited.call()});

    // A host runs ahead of its GPU, so a later call can show a second idle rank.
    std::map<const JobGroup*, Wait> latest;
    for (const JobRank& rank : job.ranks()) {
        for (const OpenCall& call : rank.open) {
            if (!call.is_transfer()) {
                Wait& wait = latest[&rank.group_of(call)];
                if (wait.call == nullptr || wait.call->number < call.number) wait = {&rank, &call};
            } else if (const JobRank* peer = job.find(rank.peer_of(call)); peer != nullptr && peer != &rank) {
                if (peer->open.empty() || &call <= &first_batch(rank.open).back()) offer(peer, {&rank, &call});
            }
        }
    }
    for (const JobRank& rank : job.ranks()) {
        if (!rank.open.empty()) continue;
        for (const JobGroup* group : rank.groups) {
            const auto wait = latest.find(group);
            if (wait == latest.end() || rank.has_made(*group, wait->second.call->number)) continue;
            const JobRank* waiter = wait->second.waiter;
            const OpenCall* next = waiter->open_collective(*group, rank.enqueued_in(*group) + 1);
            offer(&rank, {waiter, next != nullptr ? next : wait->second.call});
        }
    }
    return waits;
}

bool has_not_started(const JobRank& rank) {
    return !rank.open.empty() && rank.group_of(rank.open.front()).records_starts &&
           std::ranges::none_of(rank.open, &OpenCall::is_started);
}

/// Another rank in the same collective, or null.
const JobRank* companion_of(const JobRank& rank, bool must_have_started) {
    if (rank.inside == nullptr) return nullptr;
    for (const JobRank* other : rank.inside->inside)
        if (other != &rank && !other->is_frozen && (!must_have_started || other->open.front().is_started)) return other;
    return nullptr;
}

}  // namespace

void blame_stopped_ranks(const WaitingJob& job, ChainHeads& heads) {
    const auto waits = find_first_waits(job);
    std::map<const AwaitedCall*, const JobRank*> started;
    for (const JobRank& rank : job.ranks()) {
        if (rank.is_dumped_early) continue;
        const auto found = waits.find(&rank);
        Wait wait = found == waits.end() ? Wait{} : found->second;
        if (rank.is_frozen) {
            if (const JobRank* other = companion_of(rank, false)) wait = {other, &other->open.front()};
            heads.blamed[rank.rank()] = {DumpFault::frozen, wait.waiter, wait.call};
        } else if (rank.open.empty() && wait.waiter != nullptr) {
            heads.blamed[rank.rank()] = {DumpFault::idle, wait.waiter, wait.call};
        } else if (has_not_started(rank)) {
            if (!started.contains(rank.inside)) started[rank.inside] = companion_of(rank, true);
            if (const JobRank* other = started[rank.inside]) wait = {other, &other->open.front()};
            if (wait.waiter != nullptr && wait.call->is_started)
                heads.blamed[rank.rank()] = {DumpFault::not_started, wait.waiter, wait.call};
        }
    }
}

}  // namespace rollcall::job_logs
