#pragma once

#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "job_logs/culprits/culprits.hpp"

namespace rollcall::job_logs {

/// Writes the dumps of a job, call by call.
class MadeUpJob {
public:
    using Ranks = std::vector<int>;
    static constexpr int world = 0;

    explicit MadeUpJob(int ranks) : dumps(ranks) {
        for (int rank = 0; rank < ranks; ++rank) dumps[rank].rank = rank;
        Ranks all(ranks);
        std::iota(all.begin(), all.end(), 0);
        group("default_pg", all);
    }

    int group(const std::string& description, const Ranks& members) {
        groups_.push_back({std::to_string(groups_.size()), description, members});
        return static_cast<int>(groups_.size()) - 1;
    }

    static CallShape shape(const std::string& name, std::int64_t count = 1024, const std::string& type = "Float") {
        return {name, "nccl", -1, count, count, type, type};
    }

    /// `peer` is numbered within the group.
    static CallShape transfer(const std::string& name, int peer, std::int64_t count = 1024) {
        return {name, "nccl", peer, count, count, "Float", "Float"};
    }

    void finish(int group, const CallShape& call = shape("all_reduce")) { finish(group, groups_[group].ranks, call); }

    void finish(int group, const Ranks& ranks, const CallShape& call = shape("all_reduce")) {
        for (const int rank : ranks) add(rank, group, call, CallState::completed);
    }

    void enqueue(int group, const Ranks& ranks, const CallShape& call = shape("all_reduce")) {
        for (const int rank : ranks) add(rank, group, call, CallState::scheduled);
    }

    void batch(int rank, int group, const std::vector<CallShape>& transfers, CallState state) {
        for (const CallShape& call : transfers) add(rank, group, call, CallState::scheduled, &call != transfers.data());
        add(rank, group, {"coalesced", "nccl"}, state, true);
    }

    DumpEntry& add(int rank, int group, const CallShape& call, CallState state, bool continues_batch = false) {
        RankDump& dump = dumps[rank];
        const auto [found, is_new] = last_.try_emplace({rank, group});
        DumpEntry& entry = found->second;
        if (is_new) {
            entry = {.group = static_cast<std::uint32_t>(dump.groups.size()), .collective_seq_id = 0, .p2p_seq_id = 0};
            dump.groups.push_back(groups_[group]);
        }
        entry.is_p2p = call.peer >= 0 || continues_batch;
        std::int64_t& number = entry.is_p2p ? entry.p2p_seq_id : entry.collective_seq_id;
        number += continues_batch ? 0 : 1;
        entry.shape = static_cast<std::uint32_t>(dump.shapes.size());
        entry.record_id = std::ssize(dump.entries);
        entry.state = state;
        entry.is_retired = state == CallState::completed;
        entry.timeout_ms = 600'000;
        entry.created_ns = now_ns += 1'000'000;
        dump.groups[entry.group].last_enqueued = number;
        if (entry.is_retired) dump.groups[entry.group].last_completed = number;
        dump.shapes.push_back(call);
        return dump.entries.emplace_back(entry);
    }

    void lose_dumps(const Ranks& ranks) {
        for (const int rank : ranks) dumps[rank].rank = -1;
    }

    void keep_only_unfinished() {
        for (RankDump& dump : dumps)
            std::erase_if(dump.entries, [](const DumpEntry& entry) { return entry.is_retired; });
    }

    HangAnalysis analyse(const LogEvidence& evidence = {}) const {
        HangAnalyser analyser;
        for (const RankDump& dump : dumps)
            if (dump.rank >= 0) analyser.add(dump);
        return analyser.analyse(evidence);
    }

    std::vector<RankDump> dumps;
    std::int64_t now_ns = 1'700'000'000'000'000'000;

private:
    std::vector<DumpGroup> groups_;
    std::map<std::pair<int, int>, DumpEntry> last_;
};

/// Four ranks, as tp=2 and dp=2, after three steps.
struct TwoByTwo : MadeUpJob {
    TwoByTwo() : MadeUpJob(4) {
        for (int step = 0; step < 3; ++step) {
            for (const int group : {tp01, tp23, tp01, tp23}) finish(group);
            for (const int group : {dp02, dp13}) finish(group, gradients);
        }
    }

    /// Rank 3 waits for rank 2 in tp, rank 0 does in dp, and rank 1 waits for rank 3.
    void stop_rank_2() {
        for (const int group : {tp01, tp23, tp01}) finish(group);
        enqueue(tp23, {3});
        enqueue(dp02, {0}, gradients);
        enqueue(dp13, {1, 3}, gradients);
    }

    const CallShape gradients = shape("all_reduce", 4096);
    const int tp01 = group("tp", {0, 1});
    const int tp23 = group("tp", {2, 3});
    const int dp02 = group("dp", {0, 2});
    const int dp13 = group("dp", {1, 3});
};

using Blamed = std::vector<std::pair<int, std::string>>;

inline Blamed blamed(const HangAnalysis& analysis) {
    Blamed culprits;
    for (const Culprit& culprit : analysis.culprits) culprits.emplace_back(culprit.rank, name_of(culprit.reason));
    return culprits;
}

}  // namespace rollcall::job_logs
