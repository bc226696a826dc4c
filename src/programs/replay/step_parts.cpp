#include "programs/replay/step_parts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <set>

#include "core/bytes.hpp"
#include "measure/slots.hpp"

namespace rollcall::replay {
namespace {

using workload::WorkloadPlan;

/// What one rank needs for a call of each kind; 0 where it takes no part.
using Needs = std::vector<std::uint64_t>;

/// Most ranks make the same calls as many others, so there are few.
std::set<Needs> distinct_needs(const WorkloadPlan& plan) {
    struct Place {
        int group = 0;
        int member = 0;
        int members = 0;
    };
    const std::size_t ranks = plan.partitions.front().ranks.size();
    std::vector<std::vector<Place>> places;
    for (const Partition& partition : plan.partitions) {
        std::vector<Place>& of_rank = places.emplace_back(ranks);
        for (const auto& [number, members] : groups_of(partition.ranks)) {
            const int size = static_cast<int>(members.size());
            for (int member = 0; member < size; ++member) of_rank[members[member]] = {number, member, size};
        }
    }
    std::map<const Call*, std::uint64_t> bytes_for{{nullptr, 0}};
    for (const workload::CallKind& kind : plan.kinds) {
        for (const Call& call : kind.calls) bytes_for[&call] = slot_bytes(call);
    }
    std::set<Needs> all;
    for (std::size_t rank = 0; rank < ranks; ++rank) {
        Needs needs;
        for (const workload::CallKind& kind : plan.kinds) {
            const auto& [group, member, members] = places[kind.partition][rank];
            needs.push_back(bytes_for.at(call_of_member(kind, group, member, members)));
        }
        all.insert(std::move(needs));
    }
    return all;
}

/// For each index in the step, a number that is 0 unless a call before it may run beside a call from it on. A call with
/// `overlap` may run until a call of its group without `overlap` starts.
std::vector<int> overlaps_across(const WorkloadPlan& plan, const std::set<Needs>& all_needs) {
    std::vector<int> changes(plan.step.size() + 1);
    for (const Needs& needs : all_needs) {
        std::map<int, int> first_running;  // by partition
        for (int index = 0; index < std::ssize(plan.step); ++index) {
            const workload::PlannedCall& call = plan.step[index];
            if (needs[call.kind] == 0) continue;
            const int own_partition = plan.kinds[call.kind].partition;
            for (const auto& [partition, first] : first_running) {
                if (partition == own_partition) continue;
                ++changes[first + 1];
                --changes[index + 1];
            }
            if (call.overlaps) {
                first_running.emplace(own_partition, index);
            } else {
                first_running.erase(own_partition);
            }
        }
    }
    std::partial_sum(changes.begin(), changes.end(), changes.begin());
    return changes;
}

class StepDivider {
public:
    explicit StepDivider(const WorkloadPlan& plan)
        : step_(plan.step), all_needs_(distinct_needs(plan)), overlaps_(overlaps_across(plan, all_needs_)) {}

    StepParts divide(std::uint64_t budget) const {
        for (const Needs& needs : all_needs_) budget = std::max(budget, std::ranges::max(needs));
        StepParts parts;
        for (int begin = 0; begin < std::ssize(step_); begin = parts.ends.back()) {
            const int end = best_end(begin, furthest_end(begin, budget));
            parts.ends.push_back(end);
            if (overlaps_[end] > 0) ++parts.broken_overlaps;
            for (const Needs& needs : all_needs_) {
                std::uint64_t bytes = 0;
                for (int index = begin; index < end; ++index) bytes += needs[step_[index].kind];
                parts.bytes = std::max(parts.bytes, bytes);
            }
        }
        return parts;
    }

private:
    int furthest_end(int begin, std::uint64_t budget) const {
        int end = static_cast<int>(step_.size());
        for (const Needs& needs : all_needs_) {
            std::uint64_t bytes = 0;
            for (int index = begin; index < end; ++index) {
                bytes += needs[step_[index].kind];
                if (bytes > budget) end = index;
            }
        }
        return end;
    }

    /// If an overlap must be broken, the part ends where a new one begins, so the calls of the last one stay together.
    int best_end(int begin, int furthest) const {
        for (int end = furthest; end > begin; --end) {
            if (overlaps_[end] == 0) return end;
        }
        for (int end = furthest; end > begin; --end) {
            if (step_[end].overlaps && !step_[end - 1].overlaps) return end;
        }
        return furthest;
    }

    const std::vector<workload::PlannedCall>& step_;
    std::set<Needs> all_needs_;
    std::vector<int> overlaps_;
};

}  // namespace

const Call* call_of_member(const workload::CallKind& kind, int group, int member, int members) {
    if (!kind.includes(group)) return nullptr;
    const Call& call = kind.call_for(members);
    const bool is_left_out =
        kind.send && std::ranges::all_of(messages_of(call, member), [](const auto& round) { return round.empty(); });
    return is_left_out ? nullptr : &call;
}

std::uint64_t slot_bytes(const Call& call) {
    const BufferBytes bytes = bytes_for_slots(buffer_bytes(call), 1);
    return bytes[0] + bytes[1];
}

// The rest of a GPU's memory is for NCCL's connections and the compute load. New pages of host memory are slow to get.
std::vector<std::uint64_t> memory_budgets(std::uint64_t half_of_usable, bool is_gpu) {
    const std::uint64_t half =
        half_of_usable - half_of_usable % std::max<std::uint64_t>(std::bit_floor(half_of_usable) / 4, 1);
    if (is_gpu) return {half, half + half / 2};
    return {std::min(512 * MiB, half), half};
}

StepParts divide_step(const WorkloadPlan& plan, std::span<const std::uint64_t> budgets) {
    const StepDivider divider(plan);
    StepParts best = divider.divide(budgets.front());
    for (const std::uint64_t budget : budgets.subspan(1)) {
        StepParts parts = divider.divide(budget);
        if (parts.broken_overlaps < best.broken_overlaps) best = std::move(parts);
    }
    return best;
}

std::string note_on(const StepParts& parts) {
    if (parts.ends.size() == 1) return "";
    return fmt::format(
        "the step runs in {} parts, because every call has its own buffers and a rank holds at most {} of them. The "
        "step's time is the sum of the parts' times. All ranks start each part together, so it may be longer than in "
        "the job. {}",
        parts.ends.size(), format_bytes(parts.bytes),
        parts.broken_overlaps == 0
            ? "No calls that overlap are in different parts."
            : fmt::format("In {} of the parts, a call with `overlap` ends before later calls that could run beside it.",
                          parts.broken_overlaps));
}

}  // namespace rollcall::replay
