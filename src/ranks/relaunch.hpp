#pragma once

#include "ranks/launcher.hpp"
#include "ranks/process_info.hpp"

namespace rollcall {

/// The launcher command that starts a program again on the same hosts. Empty for a single process without srun.
std::vector<std::string> launcher_argv(const Launch& launch, const std::vector<ProcessInfo>& processes);

/// `env NAME=VALUE...` for the NCCL settings and the choice of GPUs that all processes share. Empty if there are none.
std::vector<std::string> common_settings_argv(const std::vector<ProcessInfo>& processes);

}  // namespace rollcall
