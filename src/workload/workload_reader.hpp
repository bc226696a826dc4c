#pragma once

#include <string>

#include "workload/workload.hpp"

// Reads a workload file. A failure is a UsageError, whose message begins with `FILE:LINE: ` where a line is at
// fault.

namespace rollcall::workload {

/// The name of a workload whose file gives none: `job` for `a/job.yaml`.
std::string name_of_file(const std::string& file);

/// The bytes of a plain or gzipped file, which one process can read and send to the others.
std::string load_workload_text(const std::string& path);

/// Refuses what is wrong on any number of ranks, and leaves the rest to `plan_workload`.
Workload parse_workload(const std::string& text, const std::string& file);

}  // namespace rollcall::workload
