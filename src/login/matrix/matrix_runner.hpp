#pragma once

#include <functional>

#include "login/matrix/launch_loop.hpp"
#include "login/matrix/matrix_state.hpp"

namespace rollcall::matrix {

struct HostPolicy {
    bool has_preflight = true;
    bool skips_bad_hosts = false;
};

/// Checks the hosts, runs each case that `state` lacks, and stores the verdict. Returns the exit code. Throws only a
/// UsageError of `survey`.
int run_matrix(const Matrix& matrix, Cluster cluster, const HostPolicy& policy, const MatrixActions& actions,
               MatrixState& state);

/// Shell lines that run the preflight and each case that `earlier`, which may be null, lacks.
struct DryRun {
    std::string text;
    bool can_all_start = true;
};
DryRun dry_run(const Matrix& matrix, Cluster cluster, const HostPolicy& policy, const MatrixState* earlier,
               const std::function<std::string(const PlacedCase&)>& commands);

}  // namespace rollcall::matrix
