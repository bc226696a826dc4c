#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "job_logs/culprits/hang_analysis.hpp"
#include "job_logs/culprits/rank_summary.hpp"

// Puts the dumps of a job together: which call each rank is in, and which ranks have not reached that call.

namespace rollcall::job_logs {

struct JobGroup {
    const ProcessGroup* names = nullptr;
    std::vector<int> members;
    /// Equal for groups that play the same part in the job, such as all tensor-parallel groups.
    int kind = 0;
    bool has_transfers = false;
    bool records_starts = false;
    // The furthest that any member has come.
    std::int64_t finished = -1;
    std::int64_t finished_by_all = -1;
};

/// Equal for the same call of ranks that run the same program.
using CallPlace = std::tuple<std::uint32_t, std::uint32_t, std::int64_t>;

inline CallPlace place_of(const OpenCall& call) { return {call.record, call.signature, call.number}; }

struct AwaitedCall;

struct JobRank {
    const RankSummary* summary = nullptr;
    std::vector<JobGroup*> groups;  ///< in the order of `summary->groups`
    /// Its unfinished calls, without those that it must have finished because other members have.
    std::span<const OpenCall> open;
    const AwaitedCall* inside = nullptr;  ///< its oldest unfinished call
    /// Other members have finished several calls that its dump has as unfinished.
    bool is_frozen = false;
    /// Other members have finished a call that is not yet in its dump.
    bool is_dumped_early = false;
    int stage = -1;  ///< its place in a group that sends and receives, if it has one

    int rank() const { return summary->rank; }
    const JobGroup& group_of(const OpenCall& call) const { return *groups[call.group]; }
    const GroupProgress* progress_in(const JobGroup& group) const;
    /// The number of the last collective that it has enqueued or finished in the group; -1 if that is not known.
    std::int64_t enqueued_in(const JobGroup& group) const;
    std::int64_t finished_in(const JobGroup& group) const;
    bool has_made(const JobGroup& group, std::int64_t number) const;
    /// Returns null unless it has that collective, or that send or receive, as unfinished.
    const OpenCall* open_collective(const JobGroup& group, std::int64_t number) const;
    const OpenCall* open_transfer(const JobGroup& group, CallKind kind, int peer) const;
    /// The job's rank at the other end of one of its sends or receives, or -1.
    int peer_of(const OpenCall& call) const;
    GroupCall describe(const OpenCall& call) const;
    /// Ranks of different stages of a pipeline make different calls.
    bool may_share_stage(const JobRank& other) const { return stage < 0 || other.stage < 0 || stage == other.stage; }
};

/// A collective, or one rank's batch of sends and receives, that is the oldest unfinished call of some ranks.
struct AwaitedCall {
    const JobGroup* group = nullptr;
    std::vector<const JobRank*> inside;  ///< never empty
    std::vector<const JobRank*> absent;  ///< they have not made it, or are still in an earlier call
    std::vector<int> without_dump;
    bool has_unknown_peer = false;

    const OpenCall& call() const { return inside.front()->open.front(); }
    GroupCall describe() const { return inside.front()->describe(call()); }
    bool has_everyone() const { return absent.empty() && without_dump.empty() && !has_unknown_peer; }
};

class WaitingJob {
public:
    /// `summaries` are in order of ranks, and must outlive this.
    explicit WaitingJob(const std::vector<const RankSummary*>& summaries);
    WaitingJob(const WaitingJob&) = delete;
    WaitingJob& operator=(const WaitingJob&) = delete;

    const std::vector<JobRank>& ranks() const { return ranks_; }
    const std::deque<JobGroup>& groups() const { return groups_; }
    const std::deque<AwaitedCall>& calls() const { return calls_; }
    const std::vector<int>& ranks_without_dump() const { return without_dump_; }
    std::size_t size() const { return ranks_.size() + without_dump_.size(); }
    /// Returns null for a rank without a dump.
    const JobRank* find(int rank) const;
    /// Whether the rank's GPU has come to `call`, one of its open calls. An earlier call is known not to hold it up if
    /// a peer has finished `call` without that one.
    bool has_reached(const JobRank& rank, const OpenCall& call) const;

private:
    void join_groups();
    void find_ranks_without_dump();
    void find_like_groups();
    void compare_progress();
    void find_awaited_calls();
    void find_absent_members(AwaitedCall& awaited) const;
    void find_absent_peers(AwaitedCall& awaited) const;

    std::vector<JobRank> ranks_;
    std::unordered_map<int, const JobRank*> by_number_;
    std::deque<JobGroup> groups_;
    std::deque<AwaitedCall> calls_;
    std::vector<int> without_dump_;
    /// Of the ranks with one oldest unfinished call, the one that has finished the most after it.
    std::map<CallPlace, const JobRank*> furthest_past_;
};

/// The sends and receives of the batch at the front of `calls`.
std::span<const OpenCall> first_batch(std::span<const OpenCall> calls);

/// The call with which `peer` answers `rank`'s send or receive, or null.
const OpenCall* answer_to(const JobRank& rank, const OpenCall& transfer, const JobRank& peer);

std::vector<int> numbers_of(const std::vector<const JobRank*>& ranks);

}  // namespace rollcall::job_logs
