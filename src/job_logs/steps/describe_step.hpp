#pragma once

#include "job_logs/steps/merged_step.hpp"
#include "workload/workload.hpp"

namespace rollcall::job_logs::steps {

/// The layout, the groups and the step of a workload. The data-parallel dimension is `auto`, unless some call or group
/// depends on its size.
workload::Workload describe_step(const MergedStep& step, const JobLayout& layout, bool knows_roots);

}  // namespace rollcall::job_logs::steps
