#pragma once

#include <mutex>
#include <thread>

#include "core/stopwatch.hpp"

// Ctrl-Z and `scontrol suspend` stop a process while its clocks, and its GPUs' clocks, go on.

namespace rollcall {

/// Keeps SIGCONT pending for `was_resumed`. Call it before the process has a second thread.
void watch_for_resumption();

/// Whether this process was continued after a stop, since this was last called.
bool was_resumed();

/// The time since its construction, minus the time that the process spent suspended.
class RunningTime {
public:
    RunningTime();

    double elapsed_s();

private:
    std::mutex mutex_;
    Stopwatch since_last_reading_;
    double elapsed_s_ = 0;
    std::jthread reader_;  ///< reads the clock often, so that only a suspension leaves a long gap
};

}  // namespace rollcall
