#pragma once

#include "workload/workload.hpp"

namespace rollcall::job_logs::steps {

/// The calls in `order`, which indexes `calls`, with whatever comes several times in a row written once.
std::vector<workload::StepEntry> fold_repeats(const std::vector<workload::WorkloadCall>& calls, std::vector<int> order);

}  // namespace rollcall::job_logs::steps
