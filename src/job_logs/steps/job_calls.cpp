#include "job_logs/steps/job_calls.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "core/errors.hpp"
#include "workload/limits.hpp"

namespace rollcall::job_logs::steps {
namespace {

using CallClass = std::tuple<int, CallName, DataType>;

CallClass class_of(const RecordedCall& call) { return {call.group, call.name, call.type}; }

/// A recorded step, and what its groups and peers are in the job's families. Many ranks share one.
struct PlacedStep {
    const std::vector<RecordedCall>* calls = nullptr;
    /// From a group and the peer of a transfer (0 for a collective) to a family and the peer there.
    std::map<std::pair<int, int>, std::pair<int, int>> places;

    auto operator<=>(const PlacedStep&) const = default;

    std::vector<RecordedCall> placed_calls() const {
        std::vector<RecordedCall> placed = *calls;
        for (RecordedCall& call : placed) {
            const auto [family, peer] = places.at({call.group, call.is_transfer() ? call.peer : 0});
            call.group = family;
            if (call.is_transfer()) call.peer = peer;
        }
        return placed;
    }
};

/// How often a step uses each group for collectives, and each peer in it for transfers.
using GroupUses = std::map<std::pair<int, int>, std::size_t>;

PlacedStep place_step(int rank, const RecordedSteps::Step& step, const GroupUses& uses, JobLayout& layout) {
    PlacedStep placed{step.calls};
    for (const auto& [use, calls] : uses) {
        const RecordedSteps::Group& group = step.groups[use.first];
        const bool is_transfer = use.second != 0;
        const int peer = peer_rank({.peer = use.second}, group);
        if (peer >= layout.ranks())
            throw UsageError(fmt::format("rank {} sends to rank {}, of which no record tells.", rank, peer));
        const int index =
            is_transfer ? layout.family_of_transfer(rank, peer, *group.members) : layout.family_of(*group.members);
        if (layout.families.size() > workload::max_listed_names)
            throw UsageError(fmt::format("the job has more than {} kinds of group.", workload::max_listed_names));
        GroupFamily& family = layout.families[index];
        placed.places[use] = {index, is_transfer ? family.member_of(peer) - family.member_of(rank) : 0};
        family.calls_by_description[group.description] += calls;
        if (is_transfer) continue;
        family.shares.resize(std::max(family.shares.size(), group.shares.size()));
        for (std::size_t member = 0; member < group.shares.size(); ++member)
            family.shares[member] += group.shares[member];
    }
    return placed;
}

/// Gives one size to the calls of a class whose sizes vary about the same value, so that layers and ranks are alike.
class SizePools {
public:
    void add(const RecordedCall& call) {
        if (!call.varies) return;
        Size& size = sizes_[class_of(call)][call.count];
        ++size.calls;
        size.is_uneven |= call.is_uneven;
    }

    /// A pool ends where the next size is more than twice as large.
    void close() {
        for (auto& [call_class, sizes] : sizes_) {
            for (auto first = sizes.begin(), end = first; first != sizes.end(); first = end) {
                Size pool;
                do {
                    pool.calls += end->second.calls;
                    pool.is_uneven |= end->second.is_uneven;
                    ++end;
                } while (end != sizes.end() && (std::prev(end)->first == 0 || end->first <= 2 * std::prev(end)->first));
                auto middle = first;
                for (std::size_t calls = middle->second.calls; calls * 2 <= pool.calls; calls += middle->second.calls)
                    ++middle;
                pools_[call_class][std::prev(end)->first] = {first->first, middle->first, pool.is_uneven};
            }
        }
    }

    bool empty() const { return sizes_.empty(); }

    RecordedCall pooled(RecordedCall call) const {
        call.varies = false;
        const auto of_class = pools_.find(class_of(call));
        if (of_class == pools_.end()) return call;
        const auto pool = of_class->second.lower_bound(call.count);
        if (pool == of_class->second.end() || call.count < pool->second.least) return call;
        call.count = pool->second.median;
        call.is_uneven = pool->second.is_uneven;
        return call;
    }

private:
    struct Size {
        std::size_t calls = 0;
        bool is_uneven = false;
    };
    struct Pool {
        std::uint64_t least = 0;
        std::uint64_t median = 0;
        bool is_uneven = false;
    };

    std::map<CallClass, std::map<std::uint64_t, Size>> sizes_;
    std::map<CallClass, std::map<std::uint64_t, Pool>> pools_;  ///< by their largest size
};

/// Calls of one size overlap if most of them do, since one rank's kernels may be late by chance.
void settle_overlaps(std::map<std::vector<RecordedCall>, std::vector<int>>& ranks_by_calls, JobCalls& job) {
    std::map<std::pair<CallClass, std::uint64_t>, std::ptrdiff_t> votes;
    for (const auto& [calls, ranks] : ranks_by_calls)
        for (const RecordedCall& call : calls)
            votes[{class_of(call), call.count}] += (call.overlaps ? 1 : -1) * std::ssize(ranks);
    while (!ranks_by_calls.empty()) {
        auto node = ranks_by_calls.extract(ranks_by_calls.begin());
        for (RecordedCall& call : node.key()) call.overlaps = votes[{class_of(call), call.count}] >= 0;
        const auto shared = std::make_shared<const std::vector<RecordedCall>>(std::move(node.key()));
        for (const int rank : node.mapped()) job.by_rank[rank] = shared;
    }
}

}  // namespace

JobCalls calls_of_recorded_ranks(const RecordedSteps& recorded, StepBasis least, JobLayout& layout) {
    std::map<const std::vector<RecordedCall>*, GroupUses> uses;
    std::map<PlacedStep, std::vector<int>> ranks_by_step;
    for (const auto& [rank, step] : recorded.steps()) {
        if (step.basis < least) continue;
        GroupUses& used = uses[step.calls];
        if (used.empty())
            for (const RecordedCall& call : *step.calls) ++used[{call.group, call.is_transfer() ? call.peer : 0}];
        ranks_by_step[place_step(rank, step, used, layout)].push_back(rank);
    }
    SizePools pools;
    for (const auto& [step, ranks] : ranks_by_step) {
        for (const RecordedCall& call : step.placed_calls()) {
            pools.add(call);
            layout.families[call.group].has_alltoall |= call.name == CallName::alltoall;
        }
    }
    pools.close();
    std::map<std::vector<RecordedCall>, std::vector<int>> ranks_by_calls;
    for (const auto& [step, ranks] : ranks_by_step) {
        std::vector<RecordedCall> calls = step.placed_calls();
        for (RecordedCall& call : calls) call = pools.pooled(call);
        std::vector<int>& alike = ranks_by_calls[std::move(calls)];
        alike.insert(alike.end(), ranks.begin(), ranks.end());
    }
    JobCalls job{std::vector<RankCalls>(layout.ranks()), !pools.empty()};
    settle_overlaps(ranks_by_calls, job);
    return job;
}

}  // namespace rollcall::job_logs::steps
