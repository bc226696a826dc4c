#pragma once

#include <string>

#include "workload/workload.hpp"

namespace rollcall::workload {

/// The text of a workload file, with a line for each call. It leaves out an op or a root that is not set.
std::string format_workload(const Workload& workload);

/// `call: allreduce, group: tp, count: 65536, type: bfloat16`. Different calls give different texts.
std::string format_call(const WorkloadCall& call);

}  // namespace rollcall::workload
