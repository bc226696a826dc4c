#pragma once

#include <string>

#include "workload/workload_plan.hpp"
#include "workload/workload_reader.hpp"

namespace rollcall::replay {

/// The plan of `step` on four ranks: tp is 0-1 and 2-3, and dp is 0,2 and 1,3. The step begins on line 3.
inline workload::WorkloadPlan plan_of(const std::string& step) {
    return workload::plan_workload(workload::parse_workload("layout: tp=2,dp=2\nstep:\n" + step, "job.yaml"), 4);
}

/// A line of a step.
inline std::string allreduce_in(const std::string& group, const std::string& more = "") {
    return "  - {call: allreduce, group: " + group + ", count: 1024, type: float" + more + "}\n";
}

}  // namespace rollcall::replay
