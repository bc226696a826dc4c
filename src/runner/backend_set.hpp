#pragma once

#include "backends/backend.hpp"
#include "control/thread_team.hpp"
#include "runner/run_context.hpp"
#include "runner/transport_monitor.hpp"

namespace rollcall {

/// A process's threads, its reader of NCCL's log, and its back ends. Every process takes the same steps.
class BackendSet {
public:
    explicit BackendSet(RunContext& context) : context_(context) {}

    /// Opens a back end for the job's ranks, in the groups that `grouped` gives them, and does not connect it. If any
    /// process cannot, all get null and the record says why. The first call's `method` fixes the threads.
    Backend* open(const std::vector<Rank>& grouped, const Method& method);
    /// Frees the back ends, which must be disconnected.
    void release();

    /// Valid once a back end is open.
    ThreadTeam& team() { return *team_; }
    /// Null in host memory.
    TransportMonitor* transport() { return transport_ ? &*transport_ : nullptr; }
    /// Of this process's ranks.
    std::vector<Memory> own_memory();

private:
    std::vector<Fact> start_threads(const Method& method);
    void override_settings(const std::vector<Rank>& grouped, const Method& method);
    std::unique_ptr<Backend> make_backend(const std::vector<CommRank>& comm_ranks, const Method& method);

    RunContext& context_;
    std::optional<TransportMonitor> transport_;
    std::optional<ThreadTeam> team_;
    std::vector<std::unique_ptr<Backend>> backends_;
};

}  // namespace rollcall
