#pragma once

#include <string>
#include <vector>

#include "core/environment.hpp"
#include "core/records.hpp"

namespace rollcall {

struct Gpu {
    int device = 0;  ///< the device number in the process that sees it
    std::string uuid;
    std::string pci;
    std::string model;
    std::string lacks_fp8;  ///< why it cannot run the fp8 types; empty when it can

    static void fields(auto& self, auto&& visit) {
        visit("device", self.device);
        visit("uuid", self.uuid);
        visit("pci", self.pci);
        visit("model", self.model);
        visit("lacks_fp8", self.lacks_fp8);
    }
};

/// A bit for each CPU, 64 to a word.
using CpuMask = std::vector<std::uint64_t>;

/// What one process reports about itself and its host. A list of these is indexed by process number.
struct ProcessInfo {
    std::string host;
    int pid = 0;
    std::vector<Gpu> gpus;
    std::string gpu_evidence;  ///< a reason to think that this is a GPU job; empty when there is none
    std::string gpu_problem;   ///< why it cannot use GPUs, and the fix; empty when it can
    int allocated_gpus = 0;    ///< how many GPUs Slurm gave its host; 0 if unknown
    Environment settings;      ///< variables and versions, to be stored
    int listed_gpus = 0;       ///< how many GPUs CUDA_VISIBLE_DEVICES lists
    int bound_gpus = 0;        ///< how many GPUs Slurm bound to this process alone; 0 if it bound none
    int asked_gpus = 0;        ///< its own `-g`; 0 when it has none
    int first_gpu = -1;        ///< NCCL_TESTS_DEVICE; -1 when it has none
    CpuMask cpus;              ///< the CPUs that it may run on; empty if unknown

    std::string test;
    std::string version;
    Environment call_options;  ///< the options that all processes must agree on, by flag

    static void fields(auto& self, auto&& visit) {
        visit("host", self.host);
        visit("pid", self.pid);
        visit("gpus", self.gpus);
        visit("gpu_sign", self.gpu_evidence);
        visit("gpu_problem", self.gpu_problem);
        visit("allocated_gpus", self.allocated_gpus);
        visit("settings", self.settings);
        visit("listed_gpus", self.listed_gpus);
        visit("bound_gpus", self.bound_gpus);
        visit("asked_gpus", self.asked_gpus);
        visit("first_gpu", self.first_gpu);
        visit("cpus", self.cpus);
        visit("test", self.test);
        visit("version", self.version);
        visit("call_options", self.call_options);
    }
};

struct Host {
    std::string name;
    std::vector<int> processes;
};

/// Ordered by each host's first process.
std::vector<Host> hosts_of(const std::vector<ProcessInfo>& processes);

/// One ERROR for each different problem, naming the hosts that have it. `problems` is indexed by process, and is empty
/// where there is none.
std::vector<Finding> findings_by_problem(const std::vector<ProcessInfo>& processes,
                                         const std::vector<std::string>& problems);

/// The processes' settings as facts. A setting on which all agree has no host; any other is listed for each host.
std::vector<Fact> facts_of(const std::vector<ProcessInfo>& processes);

}  // namespace rollcall
