#pragma once

#include <map>

#include "programs/preflight/host_state.hpp"

// The checks. Each judges one host, beside the hosts that are like it. A host is failed only on proof of a fault, or
// for lacking what most of its like have: what might be by design is a note.

namespace rollcall::preflight {

enum class CheckStatus : std::uint8_t { failed, unchecked, note, ok, not_applicable };

struct CheckResult {
    CheckStatus status = CheckStatus::ok;
    std::string text;  ///< does not name the host; when it failed, it ends with the fix
};
using CheckResults = std::vector<CheckResult>;

/// Figures of hosts that have the same GPUs, by subject. More is better.
class Peers {
public:
    void add(const std::string& metric, double value) { ++counts_[metric][value]; }
    /// The most that more than half reach; 0 when there are none.
    double majority(const std::string& metric) const;
    double best(const std::string& metric) const;

    std::size_t hosts = 0;
    std::size_t job_hosts = 0;
    std::size_t most_gpus = 0;  ///< on any host of the job

private:
    std::map<std::string, std::map<double, std::size_t>> counts_;
};

/// Collects what is said of a host's GPUs or ports, to say each thing once.
class ResultCollector {
public:
    /// What holds for all `parts` is said without their names, unless it fails. With 0, they are always named.
    explicit ResultCollector(std::size_t parts) : parts_(parts) {}

    void add(CheckStatus status, const std::string& part, const std::string& text);
    /// Whether there is a value. If it could not be read, that is added.
    bool has_value(const Reading& reading, const std::string& part);
    /// OK, with `if_ok`, only if nothing else was said and something was read; with nothing to read, `if_absent`.
    CheckResults results(const std::string& if_ok, const std::string& if_absent = "") const;

private:
    std::size_t parts_;
    bool has_read_ = false;
    std::map<std::pair<CheckStatus, std::string>, std::vector<std::string>> parts_with_;
};

/// By its PCI address, since its number depends on who asks.
inline std::string label_of(const GpuState& gpu) { return "GPU " + gpu.pci; }

/// `8 x NVIDIA H100`.
std::string describe_gpus(const HostState& host);
/// For a host that shows no GPU.
CheckResults without_gpus(const HostState& host);
/// The active ports that NCCL would use.
std::vector<RdmaPort> ports_in_use(const HostState& host);

void add_gpu_metrics(const HostState& host, Peers& peers);
void add_network_metrics(const HostState& host, Peers& peers);
void add_pcie_metrics(const HostState& host, Peers& peers);

using Check = CheckResults(const HostState& host, const Peers& peers);

// These need a host with GPUs.
Check check_gpus, check_gpu_memory, check_peer_access, check_ecc, check_row_remaps, check_throttling, check_nvlink,
    check_acs, check_gpudirect;

Check check_gpu_count, check_fabric_manager, check_pcie, check_rdma_ports, check_ib_hca, check_socket_ifname,
    check_locked_memory, check_stack, check_descriptors, check_shm;

}  // namespace rollcall::preflight
