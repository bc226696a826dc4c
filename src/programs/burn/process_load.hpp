#pragma once

#include <deque>
#include <set>

#include "core/rank_parts.hpp"
#include "programs/burn/collector.hpp"
#include "programs/burn/rank_load.hpp"
#include "programs/burn/telemetry/sampler.hpp"

namespace rollcall::burn {

/// The load and the telemetry of all of a process's ranks. It reports their wrong data, failures and hangs. Only the
/// main thread calls it.
class ProcessLoad {
public:
    /// `devices` has one entry for each of `ranks`. `options` must outlive it.
    ProcessLoad(RunContext& context, Collector& collector, const BurnOptions& options, const std::vector<Rank>& ranks,
                const std::vector<Device*>& devices);
    ~ProcessLoad();
    ProcessLoad(const ProcessLoad&) = delete;
    ProcessLoad& operator=(const ProcessLoad&) = delete;

    /// Takes each rank's block. Call it in every process, when the libraries have all the memory that they need.
    std::vector<RankSetUp> allocate();
    /// Times ever larger shapes until each choice is final, and then uses it. Every process must call it. These
    /// products are verified and counted like any others.
    void choose_shapes(std::vector<ShapeChoice>& choices);

    void start(const Turn& turn);
    /// Waits until each rank has enqueued the first batch of its turn, which may load kernels.
    void wait_until_work_is_queued();
    /// Sleeps for a moment, and tells the watchdog if the load is making progress.
    void wait_briefly();
    /// Waits until each rank has done enough and is idle, and adds its results to its rows.
    void finish();
    /// Adds the calls that a rank made in a turn with collectives.
    void add_calls(std::size_t local_rank, BurnRow row, const BatchResult& calls);

    bool has_done_enough() const;
    bool has_stalled() const { return longest_batch_s() > stall_s_; }
    std::size_t ranks() const { return loads_.size(); }
    std::size_t ranks_too_hot() const;
    /// Does not return if the job is ending, so that this thread starts no more work.
    void stay_if_job_is_ending() const;

    /// Sends the new rows and telemetry to process 0. Every process must call it.
    void report();
    /// Ends the telemetry, before the last report.
    void stop_telemetry();
    /// The same for a run that has failed, and so has no last report. An uncorrected ECC error makes calls fail.
    void send_last_telemetry();

private:
    LoadThread::Hooks hooks_for(int rank);
    /// Multiplies for a moment with the choice's shape, and returns the rate of each rank that it is for.
    std::vector<double> time_shape(const ShapeChoice& choice);
    void wait_until_idle();
    double longest_batch_s() const;
    std::vector<Stall> stalls() const;
    std::vector<int> ranks_with_unreported_wrong_data();

    RunContext& context_;
    Collector& collector_;
    const BurnOptions& options_;
    const RunRecord record_;  ///< for its ranks and parts
    const RankParts parts_;
    double stall_s_;  ///< a batch that is older is taken to hang
    std::atomic<bool> is_beside_collective_ = false;
    std::mutex mutex_;
    std::set<std::tuple<int, std::string, std::string>> reported_;  ///< the rank, phase and work of each wrong data
    std::optional<Sampler> sampler_;
    std::deque<RankLoad> loads_;
};

}  // namespace rollcall::burn
