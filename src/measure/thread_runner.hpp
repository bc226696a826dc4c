#pragma once

#include <map>

#include "measure/timed_loop.hpp"
#include "measure/verifier.hpp"

namespace rollcall {

/// The most calls that are enqueued without a wait, when each call has its own fill and verification.
constexpr std::int64_t max_queued_calls = 1024;

/// One thread's part in measuring a row. It owns the thread's buffers, and its functions are the steps of a row, in
/// order. Each step waits for its work. `first_call` is the number, within the row, of the first call of the loop that
/// the batch belongs to.
class ThreadRunner {
public:
    /// Allocates buffers of `capacity` for each local rank.
    ThreadRunner(Communicator& communicator, const ThreadSync& thread_sync, const Plan& plan,
                 const BufferBytes& capacity, const MeasureOptions& options);

    /// Returns false if the library declined.
    bool register_buffers() { return communicator_.register_buffers(allocations_, capacity_); }

    void prepare(const Point& point, bool in_place, std::int64_t slots);
    /// Captures a graph of `calls` calls. Later batches of that length launch the graph, except in the warm-up.
    void capture(std::int64_t calls);
    bool has_graph(std::int64_t calls) const { return graphs_.contains(calls); }
    void fill(std::int64_t first_call, const Batch& batch);
    void warm_up(const Batch& batch);
    void time(const Batch& batch, int first_launch, int launches);
    void verify(std::int64_t first_call, const Batch& batch);
    /// These fill, make and verify one call at a time, in the first slot. `time_and_verify_each` also times each call.
    void verify_each(std::int64_t first_call, const Batch& batch);
    void time_and_verify_each(std::int64_t first_call, const Batch& batch);
    /// Adds the times of the batch that was timed last to the row's.
    void keep_times(const Batch& batch, int launches);

    bool has_failed() const { return verifier_ && verifier_->has_failed(); }
    CallCount calls() const { return {calls_made_, verifier_ ? verifier_->verified_calls() : 0}; }
    /// The slowest local rank's mean time for one call, so far in this row.
    double slowest_us() const;
    /// Verifies the guards, and returns a sample for each rank.
    std::vector<Sample> finish();

private:
    void make_one_call();
    double time_one_call(std::size_t first_event);

    Communicator& communicator_;
    ThreadSync thread_sync_;
    const Plan& plan_;
    MeasureOptions options_;
    BufferBytes capacity_;
    std::vector<Buffers> allocations_;
    std::vector<std::optional<EarlierCall>> previous_row_;  ///< by rank

    // For the current row.
    std::optional<Verifier> verifier_;  ///< none with `-c 0`
    std::unique_ptr<Operation> operation_;
    std::unique_ptr<TimedLoop> loop_;
    std::map<std::int64_t, std::unique_ptr<Graph>> graphs_;  ///< by the number of calls that they hold
    std::vector<Sample> batch_totals_;
    std::vector<Sample> row_totals_;
    std::int64_t timed_calls_ = 0;
    std::int64_t calls_made_ = 0;
};

}  // namespace rollcall
