#pragma once

#include <optional>

#include "core/environment.hpp"
#include "login/hosts/host_spec.hpp"

namespace rollcall {

/// A range of positions in the host list, counted from 0. `A:B` includes A and excludes B.
struct NodeRange {
    std::size_t begin = 0;
    std::optional<std::size_t> end;
};

/// Either number may be left out. Throws UsageError.
NodeRange parse_node_range(std::string_view text);

struct HostOptions {
    std::optional<std::string> hosts;
    std::optional<std::string> hostfile;
    std::optional<std::string> ec2_tag;  ///< `KEY=VALUE` or `VALUE`
    std::string region;
    NodeRange range;
    std::vector<std::string> excluded;  ///< each is a file or a list of hosts
    bool keeps_cpu_slots = false;       ///< LSF and Grid Engine count CPUs as slots, so a run ignores them
};

/// The hosts of a job, and how to reach them.
struct Cluster {
    std::string source;           ///< `hosts`, `hostfile`, `slurm`, `pbs`, `lsf`, `sge`, `ec2` or `local`
    std::vector<HostSpec> hosts;  ///< never empty; the first is the master
    int master_port = 0;
    std::string ssh_key;  ///< empty for ssh's default
    std::vector<std::string> warnings;
};

/// Throws UsageError, also when there is no host, and Failure when `aws` fails.
Cluster discover_cluster(const HostOptions& options, const Environment& environment);

/// Calls `discover_cluster` with this process's environment, and prints its warnings.
Cluster find_cluster(const HostOptions& options);

std::string format_cluster_json(const Cluster& cluster);

}  // namespace rollcall
