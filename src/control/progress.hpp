#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "judge/roll_call.hpp"

namespace rollcall {

/// Where the main thread is, for the watchdog's thread to read.
class Progress {
public:
    /// Begins the next step, which every process must. `extra_timeout_s` is how much longer than the timeout it may
    /// rightly take with nothing to show.
    void enter(std::string phase, double extra_timeout_s = 0, int iterations = 0, bool is_queued = false) {
        const std::lock_guard lock(mutex_);
        position_ = {position_.step + 1, std::move(phase), 0, iterations, is_queued};
        extra_timeout_s_ = extra_timeout_s;
        iteration_.store(0, std::memory_order_relaxed);
    }

    /// One plain store: all that watching costs a timed loop.
    void begin_iteration(int number) { iteration_.store(number, std::memory_order_relaxed); }

    /// Until the next step.
    void stop_counting() {
        const std::lock_guard lock(mutex_);
        position_.iterations = 0;
    }

    /// `source` gives this process's ranks that have had a check fail, which a row that never ends would not report.
    void set_wrong_data_source(std::function<std::vector<int>()> source) {
        const std::lock_guard lock(mutex_);
        wrong_data_source_ = std::move(source);
    }

    std::vector<int> ranks_with_wrong_data() const {
        const std::lock_guard lock(mutex_);
        return wrong_data_source_ ? wrong_data_source_() : std::vector<int>{};
    }

    /// The position, and its stretch.
    std::pair<Position, double> read() const {
        const std::lock_guard lock(mutex_);
        Position position = position_;
        if (position.iterations > 0) position.iteration = iteration_.load(std::memory_order_relaxed);
        return {position, extra_timeout_s_};
    }

private:
    mutable std::mutex mutex_;
    Position position_{.phase = "starting"};
    double extra_timeout_s_ = 0;
    std::function<std::vector<int>()> wrong_data_source_;
    std::atomic<int> iteration_ = 0;
};

}  // namespace rollcall
