#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "job_logs/culprits/waiting_job.hpp"

// The rules that find, in a job's dumps, the ranks at the heads of the chains of waiting ranks.

namespace rollcall::job_logs {

enum class DumpFault : std::uint8_t {
    idle,           ///< it has no unfinished call, and others wait for it
    frozen,         ///< see `JobRank::is_frozen`
    not_started,    ///< its GPU has not started its oldest call
    stopped_short,  ///< it stopped making calls at a place that its peers passed, and its oldest call cannot end
    host_short,     ///< likewise, but its oldest call waits for another rank
    different,      ///< its call does not match the others'
    out_of_order,   ///< it left a call out, added one, or changed their order
    no_dump,
};

struct DumpBlame {
    DumpFault fault = DumpFault::idle;
    /// A rank that waits for it, and the call in which it does. Both are null if no dump shows one.
    const JobRank* waiter = nullptr;
    const OpenCall* call = nullptr;
    const OpenCall* own_call = nullptr;
};

struct ChainHeads {
    std::map<int, DumpBlame> blamed;          ///< by rank
    std::set<const AwaitedCall*> mismatched;  ///< calls in which the ranks differ
    /// Those of them where nothing shows which rank is wrong.
    std::vector<const AwaitedCall*> disputed;

    void blame(int rank, DumpFault fault, const JobRank* waiter, const OpenCall* own_call = nullptr) {
        blamed.emplace(rank, DumpBlame{fault, waiter, waiter == nullptr ? nullptr : &waiter->open.front(), own_call});
    }
};

/// Ranks that are idle or frozen, or whose GPU has not started a call.
void blame_stopped_ranks(const WaitingJob& job, ChainHeads& heads);

/// Ranks whose host stopped earlier than those of their peers, and whose oldest call has all of its members.
void blame_early_stops_in_stalled_calls(const WaitingJob& job, bool has_job_failed, ChainHeads& heads);

/// Likewise, but their oldest call waits for another rank. This finds a second culprit behind the first.
void blame_early_stops_in_waiting_calls(const WaitingJob& job, ChainHeads& heads);

void blame_different_calls(const WaitingJob& job, ChainHeads& heads);

/// For ranks that wait for each other in a circle.
void blame_different_orders(const WaitingJob& job, ChainHeads& heads);

/// `cleared` are known to have only waited, or to have written a dump. `has_other_cause` says that something else may
/// keep a rank without a dump waiting.
void blame_missing_dumps(const WaitingJob& job, const std::set<int>& cleared, bool has_other_cause, ChainHeads& heads);

}  // namespace rollcall::job_logs
