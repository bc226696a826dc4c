#pragma once

#include <span>

#include "workload/workload_plan.hpp"

// Every call needs buffers of its own until it has been verified, and nothing is filled or verified while calls are
// timed. A step whose buffers do not fit in memory therefore runs in parts.

namespace rollcall::replay {

/// The call that a member of a group makes for a kind, or null if it takes no part.
const Call* call_of_member(const workload::CallKind& kind, int group, int member, int members);

/// The memory for one call's two buffers and their guards.
std::uint64_t slot_bytes(const Call& call);

struct StepParts {
    std::vector<int> ends;    ///< for each part, the index in the step after its last call
    std::uint64_t bytes = 0;  ///< the most that any rank needs for any part
    int broken_overlaps = 0;  ///< how many parts end while a call could overlap with a later one

    static void fields(auto& self, auto&& visit) {
        visit("ends", self.ends);
        visit("bytes", self.bytes);
        visit("broken_overlaps", self.broken_overlaps);
    }
};

/// The budgets for `divide_step`. They are rounded down, so that a small change in the free memory seldom changes the
/// parts, which would leave the run without a baseline.
std::vector<std::uint64_t> memory_budgets(std::uint64_t half_of_usable, bool is_gpu);

/// Divides the step so that no rank needs more than the first of `budgets`, which are in bytes and ascending. A later
/// one is used only if it breaks fewer overlaps. If a single call needs more than the budget, its size is the budget.
StepParts divide_step(const workload::WorkloadPlan& plan, std::span<const std::uint64_t> budgets);

/// Says how the step's time was formed. Empty for a step in one part.
std::string note_on(const StepParts& parts);

}  // namespace rollcall::replay
