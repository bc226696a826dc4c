#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collectives/collective.hpp"
#include "layout/parallel_layout.hpp"
#include "workload/workload.hpp"

// What each of a job's ranks calls in one step of a workload. Every process can work out the same plan.

namespace rollcall::workload {

/// What a command line may change in a workload.
struct WorkloadChanges {
    std::vector<Dimension> dimensions;  ///< replace the layout's, unless there are none
    std::uint64_t shrink = 1;           ///< divides every size
};

/// The calls of a step that are alike in all but their place in it. Two kinds never agree in all of `name`,
/// `group_name`, `bytes`, and their calls' type and op.
struct CallKind {
    std::string name;        ///< `allreduce`, or with what sets it apart, as `send next` or `broadcast from 1`
    std::string group_name;  ///< `tp`, or with its `only`, as `tp[pp=0]`
    int partition = 0;       ///< an index in `WorkloadPlan::partitions`
    int line = 0;            ///< of its first call
    int calls_per_step = 0;
    std::uint64_t bytes = 0;  ///< the largest `bytes_of` its calls
    std::vector<int> groups;  ///< the numbers of the groups that take part, ascending; each has two members or more
    std::vector<Call> calls;  ///< out of place; one for each size of group, and only listed groups can differ in size

    // What `calls` point to.
    std::shared_ptr<const Collective> send;
    std::vector<std::shared_ptr<const Traffic>> traffic;

    bool includes(int group) const;
    /// The call of a group that takes part and has this many members.
    const Call& call_for(int members) const;
};

struct PlannedCall {
    int kind = 0;  ///< an index in `WorkloadPlan::kinds`
    int line = 0;
    bool overlaps = false;  ///< later calls of other groups start without waiting for it

    bool operator==(const PlannedCall&) const = default;
};

struct WorkloadPlan {
    std::string name;
    std::string layout;  ///< with `auto` replaced by its size; `world=4` if it has no dimensions
    /// The world, even if no call uses it, and then those that the step uses. For listed groups, `members` is the size
    /// of the largest, and a rank that is in none has a group of its own.
    std::vector<Partition> partitions;
    std::vector<CallKind> kinds;
    std::vector<PlannedCall> step;   ///< with the repeats expanded; a rank skips the kinds that leave its group out
    std::vector<std::string> notes;  ///< the workload's own, and then what planning changed
    std::string digest;              ///< equal for plans with the same calls in the same groups
};

/// Throws UsageError, with the file and the line, if the workload does not fit the ranks, if their calls do not match,
/// or if a rank would make no call.
WorkloadPlan plan_workload(const Workload& workload, const std::vector<Rank>& ranks,
                           const WorkloadChanges& changes = {});

/// The same for ranks whose hosts are not known yet.
WorkloadPlan plan_workload(const Workload& workload, int ranks, const WorkloadChanges& changes = {});

}  // namespace rollcall::workload
