#pragma once

#include <csignal>
#include <ctime>

namespace rollcall {

/// A kernel timer that sends this process SIGKILL unless it is set again in time. Nothing else ends a stopped process,
/// and srun would wait for it for ever. The timer outlives this object, so it also covers the exit from `main`.
class KillTimer {
public:
    KillTimer() {
        sigevent event{};
        event.sigev_notify = SIGEV_SIGNAL;
        event.sigev_signo = SIGKILL;
        exists_ = timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0;
    }

    KillTimer(const KillTimer&) = delete;
    KillTimer& operator=(const KillTimer&) = delete;

    /// 0 disarms it.
    void set(double seconds) const {
        const auto whole = static_cast<std::time_t>(seconds);
        const itimerspec when{.it_value = {whole, static_cast<long>((seconds - static_cast<double>(whole)) * 1e9)}};
        if (exists_) timer_settime(timer_, 0, &when, nullptr);
    }

private:
    timer_t timer_{};
    bool exists_;
};

}  // namespace rollcall
