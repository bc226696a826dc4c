#pragma once

#include <functional>

#include "login/matrix/matrix_state.hpp"
#include "login/matrix/placement.hpp"

namespace rollcall::matrix {

struct HostPolicy {
    bool has_preflight = true;
    bool skips_bad_hosts = false;
};

/// How a matrix reaches its hosts and prints. These are functions so that a matrix can be tested without hosts.
struct MatrixActions {
    std::function<Survey(const Cluster& cluster, const std::string& test)> survey;
    /// `number` is the case's number, or `MatrixLink::preflight`. It stores nothing.
    std::function<JobOutcome(const PlacedCase& placed, const Survey& survey, std::size_t number)> run;
    /// Returns the signal that asked the matrix to stop, or 0.
    std::function<int()> signal;
    std::function<void(const std::string& line)> print_line;
    std::function<void(const std::string& sentence)> warn;
    /// Fetches the runs that an earlier attempt left on the hosts when it was killed.
    std::function<void(const Cluster& cluster, const Survey& survey, const RunSaver& keep)> fetch_abandoned;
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
