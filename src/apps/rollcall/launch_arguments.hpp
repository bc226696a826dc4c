#pragma once

#include "command.hpp"
#include "login/launch/job_run.hpp"

namespace rollcall {

/// The flags that say how jobs are launched, apart from `host_arguments`. They write to `settings`.
std::vector<Argument> launch_arguments(LaunchSettings& settings);

}  // namespace rollcall
