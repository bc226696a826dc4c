#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/environment.hpp"

// What the gate runs, and for how long.

namespace rollcall::gate {

struct GateTimes {
    double stall_s = 0;  ///< how long a call may make no progress

    // These count from the start of the gate.
    double stop_s = 0;    ///< a test that still runs is told to report what it has found
    double kill_s = 0;    ///< it is killed
    double answer_s = 0;  ///< the line is printed
};

GateTimes plan_times(double limit_s);

struct GateTest {
    std::string program;
    std::vector<std::string> flags;
};

GateTest preflight_test();
GateTest load_test(const GateTimes& times);
/// Runs only after `load_test` has found a slow GPU.
GateTest speed_test(const GateTimes& times);

/// The caller's variables, without those that describe a job or that make a test write a file outside `folder`.
Environment environment_for_tests(Environment inherited, std::string_view folder);

}  // namespace rollcall::gate
