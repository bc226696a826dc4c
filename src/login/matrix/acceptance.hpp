#pragma once

#include <set>
#include "login/matrix/matrix_runner.hpp"

namespace rollcall::matrix {

struct MatrixOptions {
    std::string config;
    std::string out_dir;
    std::set<std::size_t> formats;
    HostPolicy policy;
    bool is_preflight_only = false;
    bool is_dry = false;
    bool resumes = false;
    HostOptions hosts;
    LaunchSettings launch;
};

/// Adds the report formats in a list such as `md,html`. Throws UsageError.
void add_formats(std::set<std::size_t>& formats, const std::string& list);

/// All of `rollcall matrix`: reads the file, runs or resumes the matrix, and writes the reports. Returns the exit code.
/// Throws UsageError or Failure.
int accept_cluster(MatrixOptions& options);

}  // namespace rollcall::matrix
