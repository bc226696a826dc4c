#pragma once

#include <map>

#include "login/launch/job_run.hpp"

namespace rollcall::check {

/// Hosts with the same GPUs. Only these can run in one job and be compared with each other.
struct HostKind {
    std::vector<HostSpec> hosts;
    std::size_t gpus = 0;  ///< of each host
    std::string model;
    /// Why these hosts seem to have lost GPUs, as `shows 7 GPUs, but its peers show 8`. Empty if they do not.
    std::string missing_gpus;
};

/// The hosts that answered the survey, with the largest kind first. `allocated` has the GPUs that Slurm gave the job on
/// each host. A host may have fewer GPUs than others of its model if Slurm or its slots say so.
std::vector<HostKind> host_kinds(const Cluster& cluster, const Survey& survey,
                                 const std::map<std::string, int>& allocated);

/// `4 hosts with 8 GPUs each`, `1 host without GPUs`.
std::string describe(const HostKind& kind);

}  // namespace rollcall::check
