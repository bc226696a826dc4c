#pragma once

#include <atomic>
#include <memory>

#include "control/progress.hpp"
#include "measure/rank_verifier.hpp"
#include "programs/replay/step_streams.hpp"
#include "workload/workload_plan.hpp"

namespace rollcall::replay {

/// One part of one step.
struct Part {
    std::int64_t step = 0;  ///< from 0, with the warm-up steps
    std::string step_name;  ///< `warm-up step 1`
    int begin = 0;          ///< an index in the step
    int end = 0;
};

/// Fills the buffers of a part's calls, makes the calls, and verifies them, on all of a process's ranks. Every process
/// must run the same parts in the same order. Destroy it before the communicators are closed.
class PartRunner {
public:
    /// `communicators` has one for each of the plan's partitions. Each rank allocates `bytes` for the buffers.
    PartRunner(const workload::WorkloadPlan& plan, std::vector<Communicator*> communicators, std::uint64_t bytes,
               std::uint64_t seed, ControlPlane& control, Progress& progress);

    /// `is_timed` says for each call of the step whether the result has its times.
    PartResult run(const Part& part, const std::vector<bool>& is_timed);

private:
    /// This process's ranks in one kind of call. There may be none.
    struct OwnKind {
        std::vector<int> locals;
        std::vector<Call> calls;
        std::unique_ptr<Operation> operation;
    };

    /// A call of the part. Each vector has an entry for each of its kind's local ranks.
    struct OwnCall {
        int index = 0;  ///< in the step
        std::vector<StepStreams::Slot> slots;
        std::vector<Buffers> buffers;
        std::vector<RankVerifier> verifiers;
    };

    void fill(const Part& part);
    void make_calls(const Part& part);
    void launch(const OwnCall& call);
    void wait_for(std::size_t call);
    void report_position(const OwnCall& call, const StepStreams::Slot& slot);
    void verify(const Part& part, PartResult& result);

    const workload::WorkloadPlan& plan_;
    StepStreams streams_;
    std::uint64_t seed_;
    ControlPlane& control_;
    Progress& progress_;
    std::vector<OwnKind> kinds_;
    std::vector<std::byte*> memory_;  ///< by local rank
    std::vector<OwnCall> calls_;
    std::size_t oldest_ = 0;  ///< the first of `calls_` that is not known to have ended
    /// A rank that is inside that call. The watchdog's thread reads it.
    std::atomic<int> waiting_rank_ = -1;
};

}  // namespace rollcall::replay
