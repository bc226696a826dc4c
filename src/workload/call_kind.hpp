#pragma once

#include <cstdint>
#include <vector>

#include "workload/workload.hpp"
#include "workload/workload_plan.hpp"

namespace rollcall::workload {

struct SizedKind {
    CallKind kind;            ///< without its groups and its place in the step
    bool is_rounded = false;  ///< `count` does not divide among the members of a group
};

/// Makes the `Call`s of `call` for groups of these sizes, which are 2 or more. Throws UsageError if one cannot make it.
SizedKind size_call(const WorkloadCall& call, const std::vector<int>& group_sizes, std::uint64_t shrink);

}  // namespace rollcall::workload
