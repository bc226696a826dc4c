#pragma once

#include <atomic>
#include <functional>
#include <limits>
#include <mutex>

#include "judge/roll_call.hpp"

namespace rollcall {

/// The main thread's current step, which the watchdog's thread reads.
class Progress {
public:
    /// Begins the next step. Every process must enter the same steps. `phase` names the step in a hang's finding. The
    /// step may go without progress for `extra_timeout_s` longer than the timeout.
    void enter(std::string phase, double extra_timeout_s = 0, int iterations = 0, bool is_queued = false) {
        const std::lock_guard lock(mutex_);
        position_ = {position_.step + 1, std::move(phase), 0, iterations, is_queued, position_.stage};
        extra_timeout_s_ = extra_timeout_s;
        iteration_.store(0, std::memory_order_relaxed);
        phase_of_call_ = nullptr;
    }

    /// Begins a step of calls that differ, and that a process skips if it takes no part in them. Give
    /// `begin_iteration` the number of the oldest call that has not ended, from 1. Any thread may call `phase_of_call`
    /// with that number, until the next step.
    void enter_calls(std::string phase, std::function<std::string(int)> phase_of_call) {
        enter(std::move(phase));
        const std::lock_guard lock(mutex_);
        phase_of_call_ = std::move(phase_of_call);
    }

    /// This counts as a step, so that the timeout starts anew.
    void set_stage(Position::Stage stage) {
        const std::lock_guard lock(mutex_);
        ++position_.step;
        position_.stage = stage;
    }

    /// From now on, no step of the start-up times out.
    void allow_slow_start() { allows_slow_start_ = true; }

    /// `wait` waits for work that a healthy GPU finishes at once, so it is not a part of a start-up that may be slow.
    void wait_for_queued_work(const auto& wait) {
        const bool is_exception = allows_slow_start_ && read().first.stage == Position::starting;
        if (is_exception) set_stage(Position::testing);
        wait();
        if (is_exception) set_stage(Position::starting);
    }

    /// This is a single relaxed store, because timed loops call it.
    void begin_iteration(int number) { iteration_.store(number, std::memory_order_relaxed); }

    /// Counts as progress within a step that has no iterations.
    void keep_alive() { was_kept_alive_ = true; }
    bool take_keep_alive() { return was_kept_alive_.exchange(false); }

    /// Leaves the iteration out of the position until the next step.
    void stop_counting() {
        const std::lock_guard lock(mutex_);
        position_.iterations = 0;
    }

    /// `source` returns this process's ranks that have found wrong data. Without it, a row that hangs would hide them.
    void set_wrong_data_source(std::function<std::vector<int>()> source) {
        const std::lock_guard lock(mutex_);
        wrong_data_source_ = std::move(source);
    }

    std::vector<int> ranks_with_wrong_data() const {
        const std::lock_guard lock(mutex_);
        return wrong_data_source_ ? wrong_data_source_() : std::vector<int>{};
    }

    /// `source` returns this process's ranks whose own work has not finished for a long time.
    void set_stall_source(std::function<std::vector<Stall>()> source) {
        const std::lock_guard lock(mutex_);
        stall_source_ = std::move(source);
    }

    std::vector<Stall> stalls() const {
        const std::lock_guard lock(mutex_);
        return stall_source_ ? stall_source_() : std::vector<Stall>{};
    }

    /// The position, and the step's extra timeout in seconds.
    std::pair<Position, double> read() const {
        const std::lock_guard lock(mutex_);
        Position position = position_;
        if (position.iterations > 0 || phase_of_call_) position.iteration = iteration_.load(std::memory_order_relaxed);
        if (phase_of_call_ && position.iteration > 0) position.phase = phase_of_call_(position.iteration);
        const bool is_untimed = allows_slow_start_ && position.stage == Position::starting;
        return {position, is_untimed ? std::numeric_limits<float>::max() : extra_timeout_s_};
    }

private:
    mutable std::mutex mutex_;
    Position position_{.phase = "starting"};
    double extra_timeout_s_ = 0;
    std::function<std::string(int)> phase_of_call_;
    std::function<std::vector<int>()> wrong_data_source_;
    std::function<std::vector<Stall>()> stall_source_;
    std::atomic<int> iteration_ = 0;
    std::atomic<bool> allows_slow_start_ = false;
    std::atomic<bool> was_kept_alive_ = false;
};

}  // namespace rollcall
