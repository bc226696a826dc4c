#pragma once

#include "ranks/launcher.hpp"
#include "ranks/process_info.hpp"

namespace rollcall {

/// The words that go before a program's name to start it again on the same hosts: none for a lone process.
std::vector<std::string> launcher_argv(const Launch& launch, const std::vector<ProcessInfo>& processes);

/// `env NAME=VALUE...` for the NCCL settings and the choice of GPUs that all tasks share; nothing when there are none.
std::vector<std::string> common_settings_argv(const std::vector<ProcessInfo>& processes);

}  // namespace rollcall
