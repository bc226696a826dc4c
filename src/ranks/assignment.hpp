#pragma once

#include <optional>

#include "ranks/process_info.hpp"

namespace rollcall {

struct AssignmentOptions {
    std::optional<int> gpus_per_process;  ///< `-g` times `-t`, for the tasks that have no count of their own
    bool share_gpus = false;              ///< tasks may share a GPU when there are too few
    int threads = 1;
};

/// Ranks are numbered by process, then by device. After an ERROR there are none.
struct RankAssignment {
    std::vector<Rank> ranks;
    std::vector<std::string> notes;
    std::vector<Finding> findings;
};

/// GPUs that only one task of a host sees are all that task's. Those that several see are dealt one each. One GPU
/// dealt on two hosts, as containers can be, is an ERROR.
RankAssignment assign_gpus(const std::vector<ProcessInfo>& processes, const AssignmentOptions& options);

/// A rank for each task, in host memory.
RankAssignment assign_host_memory(const std::vector<ProcessInfo>& processes);

/// How many of `ranks`, itself included, use the same GPU (or the same host's memory) as each.
std::vector<int> count_sharers(const std::vector<Rank>& ranks);

}  // namespace rollcall
