#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "job_logs/steps/job_calls.hpp"
#include "workload/limits.hpp"

namespace rollcall::job_logs::steps {
namespace {

void copy_calls(int from, int to, JobCalls& calls, JobLayout& layout) {
    calls.by_rank[to] = calls.by_rank[from];
    for (GroupFamily& family : layout.families) {
        if (family.group_of[from] < 0 || family.group_of[to] >= 0) continue;
        std::vector<int> members = family.groups[family.group_of[from]];
        for (int& member : members) member += to - from;
        family.add(members);
    }
}

/// One stage's calls, with its transfers turned into ones that all stages make together.
std::vector<RecordedCall> calls_for_every_stage(int rank, const std::vector<RecordedCall>& own,
                                                const JobLayout& layout) {
    const auto size_of = [&](const RecordedCall& call) {
        return std::ssize(layout.families[call.group].groups.front());
    };
    std::set<int> rings;
    for (const RecordedCall& call : own) {
        if (!call.is_transfer() || std::abs(call.peer) == 1) continue;
        if (std::abs(call.peer) != size_of(call) - 1) {
            throw UsageError(
                fmt::format("rank {} sends to ranks that are not its neighbours, so their calls cannot be "
                            "told from its own. Give the files of all ranks.",
                            rank));
        }
        rings.insert(call.group);
    }
    std::vector<RecordedCall> calls;
    for (RecordedCall call : own) {
        if (call.is_transfer() && rings.contains(call.group)) {
            if (call.name == CallName::receive) continue;
            const bool goes_up = call.peer == 1 || call.peer < -1;
            call.name = goes_up ? CallName::sendrecv : CallName::shift;
            call.peer = goes_up ? 0 : -1;
        } else if (call.is_transfer()) {
            // A stage in the middle sees each transfer on both of its sides.
            const bool is_last = layout.families[call.group].member_of(rank) == size_of(call) - 1;
            if (call.peer < 0 && !is_last) continue;
            if (call.name == CallName::receive) call.peer = -call.peer;
            call.name = CallName::shift;
        }
        calls.push_back(call);
    }
    return calls;
}

/// The calls in a family that must be as many as another rank's: by family, name, type and the peer of a transfer.
using CallCounts = std::map<std::tuple<int, CallName, DataType, int>, std::size_t>;

CallCounts count_calls(const std::vector<RecordedCall>& calls) {
    CallCounts counts;
    for (const RecordedCall& call : calls)
        ++counts[{call.group, call.name, call.type, call.is_transfer() ? call.peer : 0}];
    return counts;
}

class StepRepeats {
public:
    StepRepeats(const JobCalls& calls, const JobLayout& layout)
        : calls_(calls), layout_(layout), repeats_(layout.ranks(), 1) {
        for (const RankCalls& each : calls.by_rank)
            if (!counts_.contains(each.get())) counts_[each.get()] = count_calls(*each);
        for (bool has_changed = true; has_changed;) {
            has_changed = false;
            for (int rank = 0; rank < layout.ranks(); ++rank) has_changed |= match_partners_of(rank);
        }
    }

    std::size_t of(int rank) const { return repeats_[rank]; }

private:
    /// Each member is compared with the next one, round the group, so a member that lacks a call is always found.
    bool match_partners_of(int rank) {
        bool has_changed = false;
        for (const auto& [key, own] : counts_.at(calls_.by_rank[rank].get())) {
            auto [index, name, type, peer] = key;
            const GroupFamily& family = layout_.families[index];
            if (family.group_of[rank] < 0) continue;
            const std::vector<int>& members = family.groups[family.group_of[rank]];
            const int other = members[(family.member_of(rank) + (peer == 0 ? 1 : peer)) % std::ssize(members)];
            if (peer != 0) name = name == CallName::send ? CallName::receive : CallName::send;
            const CallCounts& others = counts_.at(calls_.by_rank[other].get());
            const auto theirs = others.find({index, name, type, -peer});
            has_changed |= match(rank, own, other, theirs == others.end() ? 0 : theirs->second, members);
        }
        return has_changed;
    }

    bool match(int rank, std::size_t own, int other, std::size_t theirs, const std::vector<int>& members) {
        const std::size_t fewer = std::min(own * repeats_[rank], theirs * repeats_[other]);
        const std::size_t more = std::max(own * repeats_[rank], theirs * repeats_[other]);
        if (fewer == more) return false;
        const int shorter = fewer == own * repeats_[rank] ? rank : other;
        if (fewer == 0 || more % fewer != 0 ||
            repeats_[shorter] * (more / fewer) * calls_.by_rank[shorter]->size() >
                std::size_t{workload::max_step_calls}) {
            throw UsageError(
                fmt::format("the steps of ranks {} and {} do not match in the group of ranks {}: one makes a call {}, "
                            "and the other "
                            "{}. Give the files of one run only, or those of one rank.",
                            rank, other, fold_ranges(members), count_of(own, "time"), count_of(theirs, "time")));
        }
        repeats_[shorter] *= more / fewer;
        return true;
    }

    const JobCalls& calls_;
    const JobLayout& layout_;
    std::map<const std::vector<RecordedCall>*, CallCounts> counts_;
    std::vector<std::size_t> repeats_;
};

}  // namespace

void extend_by_symmetry(JobCalls& calls, JobLayout& layout) {
    const auto is_known = [](const RankCalls& each) { return each != nullptr; };
    const auto lowest = static_cast<int>(std::ranges::find_if(calls.by_rank, is_known) - calls.by_rank.begin());
    // Outer dimensions are the more likely to be data-parallel, and so to have ranks that are exactly alike.
    for (auto index = std::ssize(layout.dimensions) - 1; index >= 0; --index) {
        const JobDimension& dimension = layout.dimensions[index];
        for (int first = 0; first < layout.ranks() && !dimension.has_transfers; ++first) {
            if (dimension.position(first) != 0) continue;
            const int end = first + dimension.size * dimension.stride;
            int known = first;
            while (known < end && !calls.by_rank[known]) known += dimension.stride;
            for (int rank = first; rank < end && known < end; rank += dimension.stride)
                if (!calls.by_rank[rank]) copy_calls(known, rank, calls, layout);
        }
    }
    if (std::ranges::all_of(calls.by_rank, is_known)) return;
    calls.has_assumed_stages = true;
    std::ranges::fill(calls.by_rank, std::make_shared<const std::vector<RecordedCall>>(
                                         calls_for_every_stage(lowest, *calls.by_rank[lowest], layout)));
}

void match_step_lengths(JobCalls& calls, const JobLayout& layout) {
    const JobCalls once = calls;
    const StepRepeats repeats(once, layout);
    std::map<std::pair<RankCalls, std::size_t>, RankCalls> longer;
    for (int rank = 0; rank < layout.ranks(); ++rank) {
        if (repeats.of(rank) == 1) continue;
        RankCalls& repeated = longer[{once.by_rank[rank], repeats.of(rank)}];
        if (!repeated) {
            std::vector<RecordedCall> all;
            for (std::size_t turn = 0; turn < repeats.of(rank); ++turn)
                all.insert(all.end(), once.by_rank[rank]->begin(), once.by_rank[rank]->end());
            repeated = std::make_shared<const std::vector<RecordedCall>>(std::move(all));
        }
        calls.by_rank[rank] = repeated;
    }
}

}  // namespace rollcall::job_logs::steps
