#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "programs/burn/load/workload.hpp"

namespace rollcall::burn {

/// What one rank did in one turn.
struct LoadResult {
    BurnRow row;                  ///< with the work, the counts and the seconds
    std::vector<double> rates;    ///< without the warm-up; empty if the load was stopped early
    double operations_per_s = 0;  ///< of the fastest batch, in wall time
};

/// Runs batches of one workload at a time on a rank's stream, from a thread of its own. Any thread may call its
/// functions, and none of them waits for the device.
class LoadThread {
public:
    /// The load thread calls these.
    struct Hooks {
        std::function<bool()> must_stop;  ///< asked before each batch
        std::function<void(const BurnRow& row, const std::string& first_wrong)> on_wrong_data;
        std::function<void(const BurnRow& row, const Failure& failure)> on_failure;  ///< the thread then ends
    };

    struct Batch {
        BurnRow row;
        double age_s = 0;
        bool has_queued_work = false;  ///< false until the turn's first batch is enqueued, which may load kernels
    };

    LoadThread(Stream& stream, Hooks hooks);

    /// Begins a turn, in which `row` describes the work. The thread must be idle.
    void start(Workload& workload, BurnRow row);
    /// The turn ends with the first batch after which the workload has done enough.
    void finish();

    /// Whether the turn could end now.
    bool has_done_enough() const;
    /// The batch that is running. There is none when the thread is idle.
    std::optional<Batch> running_batch() const;
    /// The result of the last turn, if it has not been taken yet. The thread must be idle.
    std::optional<LoadResult> take_result();

private:
    void serve(const std::stop_token& stop);
    LoadResult run_turn(Workload& workload, BurnRow row);
    BatchResult run_batch(Workload& workload);
    bool begins_another_batch(bool has_done_enough);

    Stream& stream_;
    Hooks hooks_;

    mutable std::mutex mutex_;
    std::condition_variable_any started_;
    Workload* workload_ = nullptr;  ///< null when the thread is idle
    BurnRow row_;
    Stopwatch batch_age_;
    bool has_done_enough_ = true;
    bool is_finishing_ = false;
    std::atomic<bool> has_queued_work_ = false;
    std::optional<LoadResult> result_;

    std::jthread thread_;
};

}  // namespace rollcall::burn
