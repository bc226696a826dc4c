#include "simulator/running_job.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <tuple>

namespace rollcall::simulation {
namespace {

/// Returns the index of `value`, which is added if it is new.
template <typename Value>
std::uint32_t index_in(std::vector<Value>& values, const Value& value) {
    const auto index = static_cast<std::uint32_t>(std::ranges::find(values, value) - values.begin());
    if (index == values.size()) values.push_back(value);
    return index;
}

/// The watchdog's name for a call that a dump has as `name`.
std::string op_type_of(std::string name) {
    if (name == "all_reduce") return "ALLREDUCE";
    if (name == "_all_gather_base") return "_ALLGATHER_BASE";
    for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
    return name;
}

}  // namespace

RunningJob::RunningJob(const TrainingJob& job, std::vector<RankStops> stops, int queue_depth)
    : job_(job), stops_(std::move(stops)), queue_depth_(queue_depth), ranks_(job.calls.size()) {
    match_calls();
    for (bool has_advanced = true; has_advanced; now_ns_ += 1'000'000) {
        has_advanced = false;
        for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
            has_advanced |= advance_host(rank);
            has_advanced |= advance_gpu(rank);
        }
    }
}

// NCCL pairs the nth collective of each member of a group, and the nth send with the nth receive between two ranks.
void RunningJob::match_calls() {
    using Channel = std::tuple<int, int, int>;  // a group, with a sender and a receiver or else -1 twice
    std::map<Channel, std::vector<int>> matches_of;
    for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
        std::map<Channel, std::size_t> used;
        for (const JobCall& call : job_.calls[rank]) {
            const std::vector<int>& members = job_.groups[call.group].ranks;
            const bool stalls = std::ssize(ranks_[rank].times) == stops_[rank].network;
            ranks_[rank].times.emplace_back();
            std::vector<int>& own = ranks_[rank].matches.emplace_back();
            for (const job_logs::CallShape& shape : call.shapes) {
                Channel channel{call.group, -1, -1};
                if (shape.name == "send") channel = {call.group, rank, members[shape.peer]};
                if (shape.name == "recv") channel = {call.group, members[shape.peer], rank};
                std::vector<int>& known = matches_of[channel];
                const std::size_t number = used[channel]++;
                if (number == known.size()) {
                    known.push_back(static_cast<int>(matches_.size()));
                    matches_.push_back({call.is_p2p() ? 2 : static_cast<int>(members.size()), &shape});
                }
                Match& match = matches_[own.emplace_back(known[number])];
                if (stalls || (!call.is_p2p() && *match.shape != shape)) match.can_end = false;
            }
        }
    }
}

bool RunningJob::advance_host(int rank) {
    RankState& state = ranks_[rank];
    const std::vector<JobCall>& calls = job_.calls[rank];
    const int before = state.made;
    while (state.made < std::min<std::int64_t>({std::ssize(calls), stops_[rank].host, state.passed + queue_depth_})) {
        if (state.made > state.passed && calls[state.made - 1].host_waits) break;
        state.times[state.made++].made = ++now_ns_;
    }
    return state.made > before;
}

bool RunningJob::advance_gpu(int rank) {
    RankState& state = ranks_[rank];
    bool has_advanced = false;
    std::set<int> busy_groups;  // the calls of one group run in order
    for (int index = state.first_unfinished; index <= state.passed && index < std::min(state.made, stops_[rank].gpu);
         ++index) {
        const JobCall& call = job_.calls[rank][index];
        CallTimes& times = state.times[index];
        if (times.started < 0 && !busy_groups.contains(call.group)) {
            times.started = ++now_ns_;
            for (const int match : state.matches[index]) --matches_[match].missing;
            has_advanced = true;
        }
        const auto has_ended = [&](int match) { return matches_[match].missing == 0 && matches_[match].can_end; };
        if (times.ended < 0 && std::ranges::all_of(state.matches[index], has_ended)) {
            times.ended = ++now_ns_;
            has_advanced = true;
        }
        if (times.ended < 0) busy_groups.insert(call.group);
        if (index == state.first_unfinished && times.ended >= 0) ++state.first_unfinished;
        if (index == state.passed && (times.ended >= 0 || call.overlaps)) {
            ++state.passed;
            has_advanced = true;
        }
    }
    return has_advanced;
}

bool RunningJob::has_finished() const {
    return std::ranges::all_of(ranks_,
                               [](const RankState& rank) { return rank.first_unfinished == std::ssize(rank.times); });
}

std::optional<job_logs::WatchdogReport> RunningJob::timeout_report(int rank) const {
    const RankState& state = ranks_[rank];
    if (state.first_unfinished == state.made) return std::nullopt;
    const std::vector<JobCall>& calls = job_.calls[rank];
    const JobCall& oldest = calls[state.first_unfinished];
    const auto is_counted = [&](const JobCall& call) {
        return call.group == oldest.group && call.is_p2p() == oldest.is_p2p();
    };
    const job_logs::CallShape& shape = oldest.shapes.front();
    return job_logs::WatchdogReport{
        .rank = rank,
        .group = job_.groups[oldest.group].name,
        .description = job_.groups[oldest.group].description,
        .number = std::count_if(calls.begin(), calls.begin() + state.first_unfinished + 1, is_counted),
        .call = oldest.is_batch ? "COALESCED" : op_type_of(shape.name),
        .input_count = oldest.is_batch ? -1 : shape.input_count,
        .output_count = oldest.is_batch ? -1 : shape.output_count};
}

job_logs::RankDump RunningJob::dump(int rank, const Recording& recording) const {
    job_logs::RankDump dump{.rank = rank, .file = "rank_" + std::to_string(rank)};
    std::vector<int> used_groups;  // PyTorch lists a group once the rank has made a call in it
    std::map<int, job_logs::DumpEntry> counters;
    for (int index = 0; index < ranks_[rank].made; ++index) {
        const JobCall& call = job_.calls[rank][index];
        const CallTimes& times = ranks_[rank].times[index];
        job_logs::DumpEntry& entry =
            counters.try_emplace(call.group, job_logs::DumpEntry{.collective_seq_id = 0, .p2p_seq_id = 0, .op_id = 0})
                .first->second;
        entry.group = index_in(used_groups, call.group);
        if (entry.group == dump.groups.size()) dump.groups.push_back(job_.groups[call.group]);
        entry.is_p2p = call.is_p2p();
        entry.timeout_ms = 600'000;
        entry.created_ns = times.made;
        const std::int64_t number = ++(entry.is_p2p ? entry.p2p_seq_id : entry.collective_seq_id);
        const auto add = [&](const job_logs::CallShape& shape) -> job_logs::DumpEntry& {
            entry.record_id = std::ssize(dump.entries);
            entry.shape = index_in(dump.shapes, shape);
            return dump.entries.emplace_back(entry);
        };
        for (const job_logs::CallShape& shape : call.shapes) {
            ++entry.op_id;
            add(shape);
        }
        // The sends and receives of a batch stay `scheduled` for ever. Only the entry after them has the state.
        job_logs::DumpEntry& last = call.is_batch ? add({"coalesced", "nccl"}) : dump.entries.back();
        job_logs::DumpGroup& group = dump.groups[entry.group];
        group.last_enqueued = number;
        if (recording.records_starts && times.started >= 0) {
            last.state = job_logs::CallState::started;
            last.started_ns = times.started;
            group.last_started = number;
        }
        if (times.ended >= 0) {
            last.state = job_logs::CallState::completed;
            last.completed_ns = times.ended;
            last.is_retired = true;
            group.last_completed = number;
        }
    }
    const std::int64_t first_kept = std::ssize(dump.entries) - recording.buffer_entries;
    std::erase_if(dump.entries, [&](const job_logs::DumpEntry& entry) {
        return entry.record_id < first_kept || (recording.keeps_only_unfinished && entry.completed_ns >= 0);
    });
    return dump;
}

}  // namespace rollcall::simulation
