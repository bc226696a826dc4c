#pragma once

#include "runner/program.hpp"

namespace rollcall::fabric {

std::unique_ptr<Test> make_fabric_run(RunContext& context);

/// A Program's `before_store`: rewrites the host files.
void wrap_up_fabric(const TestOptions& options, RunRecord& record, const std::vector<Finding>& last_findings);

}  // namespace rollcall::fabric
