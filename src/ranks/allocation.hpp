#pragma once

#include "ranks/launcher.hpp"
#include "ranks/process_info.hpp"

// The GPUs and CPUs that the launcher allocated, and notes on allocations that can slow a run.

namespace rollcall {

/// Fills in how many GPUs Slurm gave this process and its host. `chosen` is the user's `--launcher`.
void read_gpu_allocation(const Environment& environment, Launcher chosen, ProcessInfo& info);

/// A note on the hosts where GPUs outnumber the CPUs that may drive them; empty when there is none.
std::string cpu_shortage_note(const std::vector<ProcessInfo>& processes, const std::vector<Rank>& ranks);

/// Whether the processes on some host outnumber the CPUs that they may run on.
bool processes_share_cpus(const std::vector<ProcessInfo>& processes);

/// A note on the hosts where a process cannot see a GPU that another process uses; empty when there is none.
std::string gpu_isolation_note(const std::vector<ProcessInfo>& processes, const std::vector<Rank>& ranks);

}  // namespace rollcall
