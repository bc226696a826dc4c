#pragma once

#include "command.hpp"
#include "login/hosts/cluster.hpp"

namespace rollcall {

/// The flags that choose hosts. They write to `options`.
std::vector<Argument> host_arguments(HostOptions& options);

/// Discovers the hosts in this process's surroundings, and prints any warning.
Cluster find_cluster(const HostOptions& options);

}  // namespace rollcall
