#pragma once

#include "collective/command_line.hpp"

namespace rollcall {

/// Runs a collective's test as one process of `job`. Returns the exit code, the same in every process, once the
/// results are stored. After a failure that leaves others waiting, it ends the job instead.
int run_test(Job& job, const Invocation& invocation);

}  // namespace rollcall
