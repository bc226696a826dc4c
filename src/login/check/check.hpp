#pragma once

#include <optional>
#include <string>

#include "login/launch/job_run.hpp"

namespace rollcall::check {

struct CheckOptions {
    std::optional<std::string> results;  ///< as typed; empty for the default file
    std::string bad_hosts;
    std::string good_hosts;
    std::string topology;  ///< empty for none
    std::optional<double> time_limit_s;
    bool is_dry = false;
    HostOptions hosts;
    LaunchSettings launch;
};

/// All of `rollcall check`. Returns the exit code. Throws UsageError or Failure.
int check_cluster(const CheckOptions& options);

}  // namespace rollcall::check
