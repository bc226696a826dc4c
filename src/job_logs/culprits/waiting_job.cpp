#include "job_logs/culprits/waiting_job.hpp"

#include <algorithm>
#include <set>
#include <string>
#include <tuple>

namespace rollcall::job_logs {
namespace {

/// The ranks of a running job can be in many different calls of one group. Listing who is absent from each would take
/// quadratic time, and only the earliest can be at the head of a chain.
constexpr int max_awaited_calls_in_group = 4;

/// Drops the calls that other members have finished. A failed link can keep one member in a call that the others
/// finish, but then they cannot finish the group's next call.
void skip_frozen_calls(JobRank& rank) {
    std::set<int> groups;
    std::size_t finished = 0;
    for (std::size_t i = 0; i < rank.open.size(); ++i) {
        const OpenCall& call = rank.open[i];
        if (call.kind != CallKind::needs_all || rank.group_of(call).finished < call.number) continue;
        rank.is_frozen |= !groups.insert(call.group).second;
        finished = i + 1;
    }
    if (rank.is_frozen) rank.open = rank.open.subspan(finished);
}

/// The record from which on the rank has finished nothing.
std::uint32_t first_not_overtaken(const JobRank& rank) {
    const auto call = std::ranges::find(rank.open, false, &OpenCall::is_overtaken);
    return call == rank.open.end() ? rank.summary->history.back().record + 1 : call->record;
}

}  // namespace

const GroupProgress* JobRank::progress_in(const JobGroup& group) const {
    const auto found = std::ranges::find(groups, &group);
    return found == groups.end() ? nullptr : &summary->groups[found - groups.begin()];
}

std::int64_t JobRank::enqueued_in(const JobGroup& group) const {
    const GroupProgress* progress = progress_in(group);
    if (progress == nullptr) return -1;
    return group.has_transfers ? progress->enqueued : std::max(progress->enqueued, progress->status_enqueued);
}

std::int64_t JobRank::finished_in(const JobGroup& group) const {
    const GroupProgress* progress = progress_in(group);
    return progress != nullptr && progress->first_open >= 0 ? progress->first_open - 1 : enqueued_in(group);
}

bool JobRank::has_made(const JobGroup& group, std::int64_t number) const { return enqueued_in(group) >= number; }

const OpenCall* JobRank::open_collective(const JobGroup& group, std::int64_t number) const {
    for (const OpenCall& call : open)
        if (!call.is_transfer() && call.number == number && groups[call.group] == &group) return &call;
    return nullptr;
}

const OpenCall* JobRank::open_transfer(const JobGroup& group, CallKind kind, int peer) const {
    for (const OpenCall& call : open)
        if (call.kind == kind && groups[call.group] == &group && peer_of(call) == peer) return &call;
    return nullptr;
}

int JobRank::peer_of(const OpenCall& call) const {
    const std::vector<int>& members = group_of(call).members;
    return call.peer >= 0 && static_cast<std::size_t>(call.peer) < members.size() ? members[call.peer] : -1;
}

GroupCall JobRank::describe(const OpenCall& call) const {
    const JobGroup& group = group_of(call);
    GroupCall described{group.names->name, group.names->description, group.members, call.number};
    std::ranges::sort(described.members);
    described.peer = peer_of(call);
    if (call.shape >= 0) {
        const CallShape& shape = summary->shapes[call.shape];
        described.name = shape.name;
        if (!shape.input_type.empty()) described.count = shape.input_count;
        described.type = shape.input_type;
    }
    return described;
}

WaitingJob::WaitingJob(const std::vector<const RankSummary*>& summaries) {
    ranks_.reserve(summaries.size());
    for (const RankSummary* summary : summaries)
        by_number_[summary->rank] = &ranks_.emplace_back(JobRank{.summary = summary, .open = summary->open});
    join_groups();
    find_ranks_without_dump();
    find_like_groups();
    compare_progress();
    find_awaited_calls();
}

const JobRank* WaitingJob::find(int rank) const {
    const auto found = by_number_.find(rank);
    return found == by_number_.end() ? nullptr : found->second;
}

bool WaitingJob::has_reached(const JobRank& rank, const OpenCall& call) const {
    if (call.is_started || &call == rank.open.data()) return true;
    const JobRank& peer = *furthest_past_.at(place_of(rank.open.front()));
    return call.record < first_not_overtaken(peer) &&
           std::ranges::count(peer.open, call.record, &OpenCall::record) == 0 &&
           std::ranges::includes(peer.open, std::span(rank.open.data(), &call), {}, place_of, place_of);
}

void WaitingJob::join_groups() {
    std::map<const ProcessGroup*, JobGroup*> joined;
    std::map<std::string, JobGroup*> by_name;
    // A dump that does not list a group's members takes them from one that does.
    for (const bool is_listed : {true, false}) {
        for (JobRank& rank : ranks_) {
            rank.groups.resize(rank.summary->groups.size());
            for (std::size_t i = 0; i < rank.groups.size(); ++i) {
                const GroupProgress& progress = rank.summary->groups[i];
                if (progress.group->members.empty() == is_listed) continue;
                JobGroup*& group = is_listed ? joined[progress.group] : by_name[progress.group->name];
                if (group == nullptr) group = &groups_.emplace_back(JobGroup{progress.group, progress.group->members});
                by_name.emplace(progress.group->name, group);
                if (group->names->members.empty()) group->members.push_back(rank.rank());
                group->has_transfers |= progress.has_transfers;
                group->records_starts |= progress.records_starts;
                rank.groups[i] = group;
            }
        }
    }
}

void WaitingJob::find_ranks_without_dump() {
    std::set<int> missing;
    for (const JobGroup& group : groups_)
        for (const int member : group.members)
            if (find(member) == nullptr) missing.insert(member);
    // Some versions list no members for the default group. Its ranks have no gaps.
    constexpr int max_ranks = 1 << 20;
    for (JobGroup& group : groups_) {
        if (!group.names->members.empty() || group.names->description != "default_pg") continue;
        const int last = std::max(ranks_.back().rank(), missing.empty() ? 0 : *missing.rbegin());
        if (last >= max_ranks) continue;
        group.members.clear();
        for (int member = 0; member <= last; ++member) {
            group.members.push_back(member);
            if (find(member) == nullptr) missing.insert(member);
        }
        break;
    }
    without_dump_.assign(missing.begin(), missing.end());
}

void WaitingJob::find_like_groups() {
    // Many jobs give their groups no description, so the size and the spacing of the ranks count too.
    std::map<std::tuple<std::string, std::size_t, std::int64_t>, int> kinds;
    std::set<int> with_transfers;
    for (JobGroup& group : groups_) {
        const std::int64_t spacing = group.members.size() < 2 ? 0 : std::int64_t{group.members[1]} - group.members[0];
        const auto next = static_cast<int>(kinds.size());
        group.kind = kinds.try_emplace({group.names->description, group.members.size(), spacing}, next).first->second;
        if (group.has_transfers) with_transfers.insert(group.kind);
    }
    // A dump of only the unfinished calls may show none of a pipeline's transfers.
    for (JobGroup& group : groups_) group.has_transfers = with_transfers.contains(group.kind);
}

void WaitingJob::compare_progress() {
    for (const JobRank& rank : ranks_) {
        for (std::size_t i = 0; i < rank.groups.size(); ++i) {
            JobGroup& group = *rank.groups[i];
            group.finished = std::max(group.finished, rank.finished_in(group));
            group.finished_by_all = std::max(group.finished_by_all, rank.summary->groups[i].finished_by_all);
        }
    }
    for (JobRank& rank : ranks_) {
        skip_frozen_calls(rank);
        if (!rank.open.empty()) {
            const JobRank*& furthest = furthest_past_[place_of(rank.open.front())];
            if (furthest == nullptr || first_not_overtaken(*furthest) < first_not_overtaken(rank)) furthest = &rank;
        }
        for (const JobGroup* group : rank.groups) {
            if (group->has_transfers && group->members.size() < size() && rank.stage < 0)
                rank.stage = static_cast<int>(std::ranges::find(group->members, rank.rank()) - group->members.begin());
            const std::int64_t enqueued = rank.enqueued_in(*group);
            rank.is_dumped_early |= enqueued >= 0 && enqueued < group->finished_by_all;
        }
    }
}

void WaitingJob::find_awaited_calls() {
    std::map<const JobGroup*, std::set<std::int64_t>> earliest;
    for (const JobRank& rank : ranks_) {
        if (rank.open.empty() || rank.open.front().is_transfer()) continue;
        auto& numbers = earliest[&rank.group_of(rank.open.front())];
        numbers.insert(rank.open.front().number);
        if (numbers.size() > max_awaited_calls_in_group) numbers.erase(std::prev(numbers.end()));
    }

    std::map<std::pair<const JobGroup*, std::int64_t>, AwaitedCall*> collectives;
    for (JobRank& rank : ranks_) {
        if (rank.open.empty()) continue;
        const OpenCall& call = rank.open.front();
        const JobGroup* group = &rank.group_of(call);
        if (!call.is_transfer() && !earliest[group].contains(call.number)) continue;
        AwaitedCall* batch = nullptr;
        AwaitedCall*& awaited = call.is_transfer() ? batch : collectives[{group, call.number}];
        if (awaited == nullptr) awaited = &calls_.emplace_back(AwaitedCall{.group = group});
        awaited->inside.push_back(&rank);
        rank.inside = awaited;
    }
    for (AwaitedCall& awaited : calls_) {
        if (awaited.call().is_transfer())
            find_absent_peers(awaited);
        else
            find_absent_members(awaited);
    }
}

void WaitingJob::find_absent_members(AwaitedCall& awaited) const {
    const std::int64_t number = awaited.call().number;
    for (const int member : awaited.group->members) {
        const JobRank* rank = find(member);
        if (rank == nullptr) {
            awaited.without_dump.push_back(member);
        } else if (rank->inside != &awaited && rank->finished_in(*awaited.group) < number) {
            const OpenCall* call = rank->open_collective(*awaited.group, number);
            if (call == nullptr || !call->is_started) awaited.absent.push_back(rank);
        }
    }
}

void WaitingJob::find_absent_peers(AwaitedCall& awaited) const {
    const JobRank& rank = *awaited.inside.front();
    std::set<int> absent;
    for (const OpenCall& transfer : first_batch(rank.open)) {
        const int number = rank.peer_of(transfer);
        const JobRank* peer = find(number);
        const OpenCall* answer = peer == nullptr ? nullptr : answer_to(rank, transfer, *peer);
        if (number < 0)
            awaited.has_unknown_peer = true;
        else if (answer == nullptr || (!answer->is_started && answer > &first_batch(peer->open).back()))
            absent.insert(number);
    }
    for (const int number : absent) {
        if (const JobRank* peer = find(number))
            awaited.absent.push_back(peer);
        else
            awaited.without_dump.push_back(number);
    }
}

std::span<const OpenCall> first_batch(std::span<const OpenCall> calls) {
    std::size_t size = std::min<std::size_t>(calls.size(), 1);
    while (size < calls.size() && calls[0].is_transfer() && calls[size].is_transfer() &&
           calls[size].group == calls[0].group && calls[size].number == calls[0].number)
        ++size;
    return calls.first(size);
}

const OpenCall* answer_to(const JobRank& rank, const OpenCall& transfer, const JobRank& peer) {
    const CallKind kind = transfer.kind == CallKind::send ? CallKind::receive : CallKind::send;
    return peer.open_transfer(rank.group_of(transfer), kind, rank.rank());
}

std::vector<int> numbers_of(const std::vector<const JobRank*>& ranks) {
    std::vector<int> numbers;
    numbers.reserve(ranks.size());
    for (const JobRank* rank : ranks) numbers.push_back(rank->rank());
    std::ranges::sort(numbers);
    return numbers;
}

}  // namespace rollcall::job_logs
