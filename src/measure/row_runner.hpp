#pragma once

#include "backends/backend.hpp"
#include "measure/thread_runner.hpp"

namespace rollcall {

struct Measurement {
    Row row;
    std::vector<Mismatch> mismatches;
    bool includes_suspension = false;  ///< the job was suspended during every attempt to time it
};

/// Warms up, times and verifies one row after another, on all the threads of a process.
class RowRunner {
public:
    /// Allocates buffers of `capacity` for each rank, which all rows use. Only process 0 needs `groups`.
    RowRunner(ControlPlane& control, ThreadTeam& team, Progress& progress, ProcessCommunicator& communicator,
              const Plan& plan, std::vector<Group> groups, const BufferBytes& capacity, const MeasureOptions& options);

    ~RowRunner();
    RowRunner(const RowRunner&) = delete;
    RowRunner& operator=(const RowRunner&) = delete;

    /// Returns false if the library declined.
    bool register_buffers();

    /// Every process must call it. Only process 0 gets a result.
    std::optional<Measurement> measure(const Point& point, bool in_place);

    /// From now on, a row is one warm-up and `iterations` timed ones, which must be no more than before. They are still
    /// verified. `remark` follows the row's name in the finding of a hang or a failure.
    void shorten_rows(int iterations, const std::string& remark);
    const CallOrder& order() const { return order_; }

private:
    void on_each_thread(const std::function<void(ThreadRunner&)>& step);
    /// These tell the watchdog what the process does next, and how long that is expected to take.
    void enter_step(std::string_view activity, double expected_s = 0);
    void enter_loop_step(std::string_view activity, std::int64_t iterations, std::int64_t queued, double iteration_s);
    void barrier_before(std::string_view activity);
    void capture(std::int64_t calls);
    void fill_run_verify(std::int64_t first_call, const Batch& batch, const std::function<void()>& run);
    /// Calls `time_batch`, again if the job was suspended meanwhile, and adds the batch's times to the row's.
    void time_and_keep(const Batch& batch, int launches, const std::function<void()>& time_batch);
    /// Whether the row ends early because a process has found wrong data. Every process must call it.
    bool stops_after(const Batch& batch);
    /// Runs `make_calls`, which must be untimed, and keeps what NCCL chose for them.
    void observe(const std::function<void()>& make_calls);
    void warm_up();
    void time();
    void time_batch(const Batch& batch, int first_launch, int launches);
    /// Replaces `time` under `--check-every`.
    void time_and_verify_each();
    /// Makes the verification calls of `-c`.
    void verify_each();

    ControlPlane& control_;
    ThreadTeam& team_;
    Progress& progress_;
    ProcessCommunicator& communicator_;
    const Plan& plan_;
    std::vector<Group> groups_;
    BufferBytes capacity_;
    MeasureOptions options_;
    CallOrder order_;
    std::string name_suffix_;
    bool queues_work_;
    std::vector<ThreadRunner> thread_runners_;

    struct RowState {
        std::string name;
        std::int64_t batch_calls = 0;  ///< the most calls in a batch
        std::int64_t calls_since_error_poll = 0;
        bool is_stopped = false;
        bool includes_suspension = false;
        std::optional<AlgorithmChoice> choice;  ///< what the calls that were observed have in common
    };
    RowState row_;
    bool has_made_a_call_ = false;

    // Estimates for the watchdog: how long one call of the current row takes, and its filling and verifying.
    std::uint64_t row_bytes_ = 1;
    double call_s_ = 0;
    double fill_and_verify_s_ = 0;
};

}  // namespace rollcall
