#pragma once

#include <string>
#include <vector>

#include "core/environment.hpp"
#include "core/records.hpp"

namespace rollcall {

struct Gpu {
    int device = 0;  ///< as the process that sees it numbers it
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

/// What one process of the job finds around itself. A list of tasks is indexed by process.
struct ProcessInfo {
    std::string host;
    int pid = 0;
    std::vector<Gpu> gpus;
    std::string gpu_evidence;  ///< a reason to think that this is a GPU job; empty when there is none
    std::string gpu_problem;   ///< why it cannot use GPUs, and the fix; empty when it can
    int allocated_gpus = 0;    ///< that Slurm gave its host; 0 when unknown
    Environment settings;      ///< variables and versions, to be stored
    int listed_gpus = 0;       ///< that CUDA_VISIBLE_DEVICES names
    int bound_gpus = 0;        ///< that Slurm set aside for this task alone; 0 when it did not
    int asked_gpus = 0;        ///< its own `-g`; 0 when it has none
    int first_gpu = -1;        ///< NCCL_TESTS_DEVICE; -1 when it has none
    CpuMask cpus;              ///< that it may run on; empty when unknown

    std::string test;
    std::string version;
    Environment call_options;  ///< the values of the options that shape the calls, by flag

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

/// In the order of their first tasks.
std::vector<Host> hosts_of(const std::vector<ProcessInfo>& processes);

/// One ERROR for each different problem, naming the hosts that have it. `problems` is indexed by process, and is empty
/// where there is none.
std::vector<Finding> findings_by_problem(const std::vector<ProcessInfo>& processes,
                                         const std::vector<std::string>& problems);

/// The tasks' settings: once, with no host, where all tasks agree, and otherwise by host.
std::vector<Fact> facts_of(const std::vector<ProcessInfo>& processes);

}  // namespace rollcall
