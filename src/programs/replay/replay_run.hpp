#pragma once

#include "runner/program.hpp"

namespace rollcall::replay {

/// Creates a workload's groups, and repeats its step with every call verified.
std::unique_ptr<Test> make_replay_run(RunContext& context);

}  // namespace rollcall::replay
