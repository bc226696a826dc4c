#pragma once

#include "login/launch/job_run.hpp"
#include "login/launch/joining.hpp"

namespace rollcall {

/// `rollcall run` with neither ssh nor a scheduler: the user starts the same command on each node.
struct JoinedRun {
    TestJob job;
    bool names_results = false;  ///< false for the default file, which need not be writable
    HostOptions hosts;           ///< only the range may be set
    LaunchSettings launch;
    bool is_dry_run = false;
};

/// Runs this node's processes, and returns the exit code. Throws UsageError or Failure.
int run_joined(JoinRequest request, JoinedRun run);

}  // namespace rollcall
