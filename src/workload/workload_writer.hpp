#pragma once

#include <string>

#include "workload/workload.hpp"

namespace rollcall::workload {

/// The text of a workload file, with a line for each call. It leaves out an op or a root that is not set.
std::string format_workload(const Workload& workload);

}  // namespace rollcall::workload
