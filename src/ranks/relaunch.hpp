#pragma once

#include "ranks/launcher.hpp"
#include "ranks/task.hpp"

namespace rollcall {

/// The words that go before a program's name to start it again on the same hosts: none for a lone process.
std::vector<std::string> relaunch_words(const Launch& launch, const std::vector<Task>& tasks);

/// `env NAME=VALUE...` for the NCCL settings and the choice of GPUs that all tasks share; nothing when there are none.
std::vector<std::string> common_settings_words(const std::vector<Task>& tasks);

}  // namespace rollcall
