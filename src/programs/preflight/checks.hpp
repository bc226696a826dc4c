#pragma once

#include <map>
#include <set>
#include <tuple>

#include "core/diagnosis.hpp"
#include "programs/preflight/host_state.hpp"

// Each check judges one host, and compares it with its peers: the hosts that have the same GPUs. A host fails only on
// proof of a fault, or if it lacks something that most of its peers have. Anything that might be by design is a note.

namespace rollcall::preflight {

enum class CheckStatus : std::uint8_t { failed, unchecked, note, ok, not_applicable };

struct CheckResult {
    CheckStatus status = CheckStatus::ok;
    std::string text;                 ///< what is wrong, and for a failure what to do. It does not name the host.
    std::string parts;                ///< the GPUs or ports that it is about; empty for the whole host
    std::vector<std::string> blamed;  ///< the same parts, as `Finding::blame` names them
    bool is_undecided = false;        ///< hosts disagree, and none of them can be called the faulty one
    Diagnosis diagnosis;              ///< it is used if the check has failed

    bool operator<(const CheckResult& other) const {
        return std::tie(status, parts, text, blamed) < std::tie(other.status, other.parts, other.text, other.blamed);
    }
};
using CheckResults = std::vector<CheckResult>;

/// A result that is about the whole host.
inline CheckResult diagnosed(CheckStatus status, std::string text, Diagnosis diagnosis) {
    return {.status = status, .text = std::move(text), .diagnosis = std::move(diagnosis)};
}

/// The values that a set of peer hosts have for each metric. A higher value is better.
class Peers {
public:
    void add(const std::string& metric, double value) { ++counts_[metric][value]; }
    /// The highest value that more than half of the values reach; 0 when there are none.
    double majority(const std::string& metric) const;
    double best(const std::string& metric) const;
    /// How many values are `least` or more.
    std::size_t count(const std::string& metric, double least = 0) const;

    struct Clique {
        std::size_t gpus = 0;
        std::set<std::string> hosts;
    };
    std::map<std::string, std::map<std::string, Clique>> cliques_by_rack;
    std::map<std::size_t, std::vector<const HostState*>> hosts_by_ports;  ///< by the number of ports in use

    std::size_t hosts = 0;
    std::size_t job_hosts = 0;
    std::size_t most_gpus = 0;  ///< on any host of the job

private:
    std::map<std::string, std::map<double, std::size_t>> counts_;
};

struct PartLabel {
    std::string text;  ///< empty for the whole host
    std::string name;  ///< for `Finding::blame`; empty if only the host can be identified
};

/// Collects one check's results for the GPUs or ports of a host, and merges those that have the same text.
class ResultCollector {
public:
    /// A result that applies to all `parts` does not list them, unless it is a failure. With 0, every result does.
    explicit ResultCollector(std::size_t parts) : parts_(parts) {}

    void add(CheckStatus status, const PartLabel& part, const std::string& text, const Diagnosis& diagnosis = {});
    /// Adds a failure that blames no host.
    void add_undecided(const std::string& text, const Diagnosis& diagnosis);
    /// Whether the reading has a value. If it could not be read, this adds an `unchecked` result.
    bool has_value(const Reading& reading, const PartLabel& part);
    /// The merged results. If there are none, returns OK with `if_ok`, or n/a with `if_absent` when no part had a
    /// value.
    CheckResults results(const std::string& if_ok, const std::string& if_absent = "") const;

private:
    std::size_t parts_;
    bool has_read_ = false;
    std::map<std::pair<CheckStatus, std::string>, std::vector<PartLabel>> parts_with_;
    std::set<std::string> undecided_;
    std::map<std::string, Diagnosis> diagnoses_;  ///< by text
};

/// A GPU is named by its PCI address, because processes may number the same GPU differently.
inline PartLabel label_of_gpu(const std::string& pci) { return {"GPU " + pci, pci}; }
inline PartLabel label_of(const GpuState& gpu) { return label_of_gpu(gpu.pci); }
inline PartLabel label_of(const RdmaPort& port) { return {"port " + port.name(), port.device}; }

/// `8 x NVIDIA H100`.
std::string describe_gpus(const HostState& host);
/// The result of a GPU check on a host where CUDA shows no GPU.
CheckResults without_gpus(const HostState& host);
/// The host's GPUs, including those that this job does not see.
std::size_t gpus_installed(const HostState& host);
/// Whether a container or a cgroup keeps the job from some of the host's GPUs.
bool is_given_part_of(const HostState& host);
/// The advice to reset a GPU, without a full stop.
std::string reset_fix();

void add_nvlink_metrics(const HostState& host, Peers& peers);
void add_rdma_metrics(const HostState& host, Peers& peers);
void add_network_metrics(const HostState& host, Peers& peers);
void add_pcie_metrics(const HostState& host, Peers& peers);

using Check = CheckResults(const HostState& host, const Peers& peers);

// These need a host with GPUs.
Check check_gpus, check_gpu_memory, check_peer_access, check_ecc, check_row_remaps, check_throttling, check_nvlink,
    check_imex, check_acs, check_gpudirect;

Check check_gpu_count, check_fabric_manager, check_pcie, check_rdma_ports, check_ib_hca, check_socket_ifname,
    check_locked_memory, check_stack, check_descriptors, check_shm;

}  // namespace rollcall::preflight
