#pragma once

#include "runner/command_line.hpp"

namespace rollcall {

/// Runs a test as one process of its job. Returns the exit code, the same in every process, once the
/// results are stored. When the job stalls, fails or is signalled, the watchdog exits instead.
int run_test(const Invocation& invocation);

}  // namespace rollcall
