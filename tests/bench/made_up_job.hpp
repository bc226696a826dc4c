#pragma once

#include <filesystem>

#include "programs/preflight/host_state.hpp"
#include "ranks/process_info.hpp"

namespace rollcall::bench {

/// A synthetic job, on hosts of 8 GPUs.
struct MadeUpJob {
    int ranks = 0;
    int ranks_per_process = 1;
    std::filesystem::path folder;  ///< for its files

    int processes() const { return ranks / ranks_per_process; }

    /// A sweep of 56 rows that passed.
    RunRecord record(int nth = 0) const;
    /// The same, with a group for each host.
    RunRecord split_record(int nth = 0) const;

    /// Each process sees all of its host's GPUs. Of their 40 variables, one differs by host and one by process.
    std::vector<ProcessInfo> process_infos() const;

    /// What each process reads for a preflight. Every other host has a GPU with ECC errors, and no two such hosts have
    /// the same count.
    std::vector<preflight::HostState> readings() const;
};

}  // namespace rollcall::bench
