#pragma once

#include <chrono>
#include <cstdint>

namespace fake_gpu {

using Duration = std::chrono::duration<double, std::micro>;

/// Whether events read only modelled time, and streams do not sleep it out.
bool virtual_clock();

/// What a stream has done so far.
struct StreamClock {
    Duration modelled{0};
    std::uint64_t unmodelled_calls = 0;  ///< NCCL's calls and waits for events, on the real clock
};

/// Only for a stream's tasks.
StreamClock& clock_of_this_stream();

/// Gives one task of a stream its modelled time. Construct it when the task begins.
class TaskTimer {
public:
    explicit TaskTimer(bool is_virtual) : is_virtual_(is_virtual) {}

    /// Advances the stream's clock. On the real clock it also sleeps for what the task's own work has left.
    void spend(Duration duration);

private:
    bool is_virtual_;
    std::chrono::steady_clock::time_point end_ = std::chrono::steady_clock::now();
};

/// A setting in millions a second, which is the same as units a microsecond. It must not be 0.
double rate_setting(const char* name, int physical, std::uint64_t fallback);

/// The time of work whose rate is lower by `percent`.
inline Duration slowed(Duration duration, double percent) { return duration * (100 / (100 - percent)); }

}  // namespace fake_gpu
