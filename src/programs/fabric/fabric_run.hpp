#pragma once

#include "runner/program.hpp"

namespace rollcall::fabric {

std::unique_ptr<Test> make_fabric_run(RunContext& context);

/// The Program's `before_store`: completes the host statuses, and rewrites the files of good and bad hosts.
void write_host_files(const TestOptions& options, RunRecord& record, const std::vector<Finding>& last_findings);

}  // namespace rollcall::fabric
