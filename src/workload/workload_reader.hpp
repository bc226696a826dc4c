#pragma once

#include <string>

#include "workload/workload.hpp"

// Reads a workload file. Both functions throw UsageError, whose message begins with `FILE:LINE: ` where a line is at
// fault.

namespace rollcall::workload {

/// The bytes of a plain or gzipped file, which one process can read and send to the others.
std::string load_workload_text(const std::string& path);

/// Refuses what is wrong on any number of ranks, and leaves the rest to `plan_workload`. A workload without a name
/// takes that of `file`.
Workload parse_workload(const std::string& text, const std::string& file);

}  // namespace rollcall::workload
