#pragma once

#include <functional>

#include "core/stopwatch.hpp"
#include "login/check/gate/answer.hpp"
#include "login/check/gate/options.hpp"
#include "login/check/gate/plan.hpp"

namespace rollcall::gate {

/// Runs the tests, removes their files, stores the results and ends this process. Any of these may block, so it sends
/// each answer as soon as it has one, and the last one counts. SIGTERM must be blocked, and makes it end early.
[[noreturn]] void run_worker(const GateOptions& options, const Stopwatch& clock,
                             const std::function<void(const Answer&)>& send);

}  // namespace rollcall::gate
