#pragma once

#include "backends/communicator.hpp"
#include "control/progress.hpp"
#include "control/thread_team.hpp"
#include "measure/rows.hpp"
#include "measure/slots.hpp"

namespace rollcall {

/// One thread's barrier and progress counter. Only thread 0 reports its progress to the watchdog.
struct ThreadSync {
    ThreadTeam& team;
    int thread;
    Progress& progress;

    void barrier() const { team.barrier(thread); }
    void begin_iteration(std::int64_t number) const {
        if (thread == 0) progress.begin_iteration(static_cast<int>(number));
    }
};

/// Makes and times one thread's calls, in the way that the method asks for. Each batch starts at slot 0.
class TimedLoop {
public:
    /// `slots` has an entry for each local rank.
    TimedLoop(Communicator& communicator, Operation& operation, const ThreadSync& thread_sync, const Method& method,
              std::vector<Slots> slots);

    static std::size_t events_needed(const Method& method, int iterations);

    /// These enqueue the calls without timing them or waiting for them.
    void enqueue(const Batch& batch);
    void enqueue_one_call();

    /// These return a sample for each rank. Its time is the total of the batch, and each of its iteration times is the
    /// total of one call group.
    std::vector<Sample> time(const Batch& batch);
    std::vector<Sample> time(Graph& graph, int first_launch, int launches);

private:
    /// Calls `visit` with the buffers of each call group. That is the calls of one iteration, or those of them that are
    /// in the batch, which are made as one NCCL group.
    void for_each_call_group(const Batch& batch, const auto& visit);
    void start_together();
    std::vector<Sample> time_as_one_span(const Batch& batch);
    std::vector<Sample> time_between_barriers(const Batch& batch);
    Sample time_blocking_calls(const Batch& batch);
    std::vector<Sample> samples_of_span(std::size_t last_event, double cpu_us);

    Communicator& communicator_;
    Operation& operation_;
    ThreadSync thread_sync_;
    Method method_;
    std::vector<Slots> slots_;
    std::vector<Buffers> call_group_;
};

}  // namespace rollcall
