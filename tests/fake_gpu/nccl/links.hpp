#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include "nccl/call.hpp"

namespace fake_gpu {

/// FAKE_NCCL_NVLS. With `on`, an allreduce of at least `least_nvls_count` elements takes NVLS.
enum class Nvls { off, idle, on };
constexpr std::size_t least_nvls_count = 1024;

Nvls nvls_setting();

/// The cost model's rate between GPUs, unless one is set.
constexpr int model_gb_per_s = 10;

/// What a rank tells the others about its links. A rate of 0 takes no time.
struct Endpoint {
    std::uint64_t host = 0;
    std::uint64_t domain = 0;  ///< equal for GPUs that NVLink connects between hosts; 0 if NCCL would not use that
    double network_gb_per_s = 0;
    double local_gb_per_s = 0;
    int channels = 0;
    Nvls nvls = Nvls::off;
    bool has_ll128 = false;  ///< NCCL would enable it by itself
};

/// The NVLink domain follows src/init.cc and src/mnnvl.cc of NCCL 2.30.
Endpoint endpoint_of(std::uint64_t host, int physical_gpu, double network_gb_per_s);

enum class Path { nvlink, network, within_host };

/// The paths from one rank to the others of its communicator, and how long data takes on them.
class Links {
public:
    Links(int rank, std::vector<Endpoint> endpoints);

    Path path_to(int peer) const { return path_between(endpoints_[rank_], endpoints_[peer]); }
    bool uses(Path path) const;
    /// Whether NCCL has turned on NVLink between hosts, which needs an IMEX channel.
    bool has_mnnvl() const { return has_mnnvl_; }
    /// NCCL counts the hosts that NVLink connects as one node.
    int nodes() const { return nodes_; }
    int ranks() const { return static_cast<int>(endpoints_.size()); }
    int local_ranks() const;
    int smallest_node() const { return smallest_node_; }
    int largest_node() const { return largest_node_; }

    /// Among all ranks, so it is the same on each.
    template <class Value>
    Value least(Value Endpoint::*member) const {
        return std::ranges::min(endpoints_, {}, member).*member;
    }

    /// Of one collective, or of one group's sends and receives.
    std::chrono::microseconds duration_of(std::span<const Call> calls) const;
    double collective_ns(const Signature& call) const;

private:
    Path path_between(const Endpoint& one, const Endpoint& other) const;
    double point_to_point_ns(std::span<const Call> calls) const;

    int rank_;
    std::vector<Endpoint> endpoints_;
    bool has_mnnvl_ = false;
    int nodes_ = 0;
    int smallest_node_ = 0;  ///< in ranks
    int largest_node_ = 0;
};

}  // namespace fake_gpu
