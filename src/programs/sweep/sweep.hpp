#pragma once

#include "measure/row_runner.hpp"
#include "runner/communicator_set.hpp"

namespace rollcall {

/// Takes a collective through its sizes, from dealt ranks to a judged record. Every process takes the same steps.
class Sweep final : public Test {
public:
    Sweep(RunContext& context, const Collective& collective)
        : context_(context), collective_(collective), communicator_set_(context) {}

    void read_files() override;
    void run() override;

    // The halves of `run`, for a diagnostic with work to do between them.
    /// Returns whether there is anything to carry out.
    bool make_plan();
    void run_plan();

private:
    /// How many of the plan's sizes fit, and the buffers for them.
    std::pair<std::size_t, BufferBytes> fit_sizes();
    /// Returns false if the transport ended it early.
    bool measure_all(std::span<const std::uint64_t> sizes, const BufferBytes& capacity);
    void register_buffers(RowRunner& row_runner);
    void record_memory_growth(std::uint64_t MemoryUse::*stage);
    void judge(bool largest_ran);
    std::vector<std::string> relaunch() const;

    RunContext& context_;
    const Collective& collective_;
    Baseline baseline_;  ///< in the lead only
    Plan plan_;
    CommunicatorSet communicator_set_;
    ProcessCommunicator* communicator_ = nullptr;
    std::vector<Memory> memory_;  ///< of this process's ranks, when a stage last ended
};

}  // namespace rollcall
