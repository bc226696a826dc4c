#pragma once

#include "programs/preflight/host_state.hpp"
#include "ranks/process_info.hpp"

namespace rollcall::preflight {

/// What one process must read, in addition to its own resource limits.
struct ProbeAssignment {
    bool reads_host = false;
    int visible_gpus = 0;
    std::vector<GpuState> gpus;

    static void fields(auto& self, auto&& visit) {
        visit("reads_host", self.reads_host);
        visit("visible_gpus", self.visible_gpus);
        visit("gpus", self.gpus);
    }
};

/// Returns one assignment for each process. A host is read by its first process, and a GPU by the first process that
/// sees it.
std::vector<ProbeAssignment> assign_probes(const std::vector<ProcessInfo>& processes, const std::vector<Rank>& ranks);

/// Merges what the processes read into one state for each host. A host's limits are the lowest among its processes.
std::vector<HostState> join_by_host(const std::vector<ProcessInfo>& processes, const std::vector<HostState>& parts);

}  // namespace rollcall::preflight
