#pragma once

#include <csignal>
#include <ctime>

namespace rollcall {

/// A kernel timer that kills this process unless it is put off. It is the only thing that ends a stopped process, and
/// srun waits for one for ever. The timer outlives this object, so that it also covers the way out of `main`.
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
