#pragma once

#include <filesystem>

#include "backends/backend.hpp"
#include "core/environment.hpp"
#include "programs/fabric/search/experiment.hpp"

// From the job's ranks to what the planner knows of the cluster.

namespace rollcall::fabric {

/// What a host says of itself, beside its GPUs.
struct HostIdentity {
    std::string host;
    std::string node;     ///< Slurm's name for it; empty outside Slurm
    std::string adapter;  ///< the PCI ids of its commonest RDMA adapter; empty when it shows none

    static void fields(auto& self, auto&& visit) {
        visit("host", self.host);
        visit("node", self.node);
        visit("adapter", self.adapter);
    }
};

HostIdentity read_host_identity(const Environment& environment, const std::filesystem::path& sysfs = "/sys");

struct Cluster {
    search::Fabric fabric;                 ///< its hosts are those with ranks, under their own names
    std::vector<std::vector<Rank>> ranks;  ///< by host and rail
};

/// A host's kind is its GPUs' model and its adapters'. Nothing that a fault can change is part of it, such as a port's
/// rate or state, or a faulty host would have no peers.
Cluster cluster_of(const std::vector<Rank>& ranks, const std::vector<HostIdentity>& identities);

struct Sizing {
    std::uint64_t bytes = 0;
    std::vector<std::string> notes;
    std::vector<Finding> findings;  ///< then nothing can run
    std::int64_t slots = 1;
};

/// The size of a message. The default shrinks to fit. A few GPUs that other programs fill have no say: they fail by
/// themselves if it does not fit. `memory` is by rank, and empty for one that did not start. There are slots for
/// as many of a direction's `transfers` as every rank has room for.
Sizing choose_size(std::optional<std::uint64_t> asked, const std::vector<Rank>& ranks,
                   const std::vector<std::optional<Memory>>& memory, std::int64_t transfers);

}  // namespace rollcall::fabric
