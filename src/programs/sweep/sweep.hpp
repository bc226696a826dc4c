#pragma once

#include "measure/row_runner.hpp"
#include "programs/sweep/tune/tuning_run.hpp"
#include "runner/communicator_set.hpp"

namespace rollcall {

/// The test of one collective: it times and verifies each size, then judges the rows. Every process takes the same
/// steps.
class Sweep final : public Test {
public:
    Sweep(RunContext& context, const Collective& collective);

    void read_files() override;
    void run() override;

    // `run` is these two steps. A diagnostic may do work of its own between them.
    /// Returns whether there is anything to run.
    bool make_plan();
    void run_plan();

private:
    /// Lets the rows learn what NCCL chooses, or adds a note that says why they cannot.
    void prepare_observation();
    void connect();
    /// Returns how many of the plan's sizes fit in memory, and the buffer sizes that they need.
    std::pair<std::size_t, BufferBytes> fit_sizes();
    /// Returns false if `--require-transport` ended the run early.
    bool measure_sizes(std::span<const std::uint64_t> sizes, const BufferBytes& capacity);
    void register_buffers(RowRunner& row_runner);
    void record_memory_growth(std::uint64_t MemoryUse::*stage);
    /// `largest_ran` is false if the sweep ended before its largest size.
    void judge_speed(bool largest_ran);
    void disconnect();
    std::vector<std::string> relaunch_argv() const;

    RunContext& context_;
    const Collective& collective_;
    Baseline baseline_;  ///< in process 0 only
    std::optional<TuningRun> tuning_;
    Plan plan_;
    CommunicatorSet communicator_set_;
    ProcessCommunicator* communicator_ = nullptr;
    std::vector<Memory> memory_;  ///< the memory of this process's ranks at the end of the previous stage
};

}  // namespace rollcall
