#pragma once

#include "ranks/launcher.hpp"
#include "ranks/process_info.hpp"

// What the launcher gave each task, and where that may hold a run back.

namespace rollcall {

/// Fills in how many GPUs Slurm gave the task and its host. `chosen` is the user's `--launcher`.
void read_gpu_allocation(const Environment& environment, Launcher chosen, ProcessInfo& info);

/// A note on the hosts where GPUs outnumber the CPUs that may drive them; empty when there is none.
std::string cpu_shortage_note(const std::vector<ProcessInfo>& processes, const std::vector<Rank>& ranks);

/// A note on the hosts where a task cannot see a GPU that another uses; empty when there is none.
std::string gpu_isolation_note(const std::vector<ProcessInfo>& processes, const std::vector<Rank>& ranks);

}  // namespace rollcall
