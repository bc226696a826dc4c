#include "ranks/relaunch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/host_names.hpp"
#include "core/vendor.hpp"
#include "system/child.hpp"

namespace rollcall {
namespace {

/// Every finding of wrong data ends with the command, so a longer host list is replaced by a file name.
constexpr std::size_t max_host_list_length = 1000;

Argv srun_argv(const Launch& launch, const std::vector<ProcessInfo>& processes, const std::vector<Host>& hosts) {
    // Slurm's names for the nodes need not be their host names.
    Argv names = launch.hosts;
    if (names.empty()) {
        for (const Host& host : hosts) names.push_back(host.name);
    }
    const std::string list = slurm_host_list(names);
    Argv argv{"srun"};
    if (launch.mpi_joins) argv.emplace_back(launch.description.ends_with("(pmi2)") ? "--mpi=pmi2" : "--mpi=pmix");
    argv.insert(argv.end(), {"--nodelist=" + (list.size() > max_host_list_length ? "./HOSTFILE" : list),
                             fmt::format("--nodes={}", names.size()), fmt::format("--ntasks={}", processes.size())});
    if (processes[0].allocated_gpus > 0) argv.push_back(fmt::format("--gpus-per-node={}", processes[0].allocated_gpus));
    return argv;
}

/// The user must run this command on each host.
Argv torchrun_argv(const std::vector<Host>& hosts) {
    Argv argv{"torchrun", fmt::format("--nproc_per_node={}", hosts[0].processes.size())};
    if (hosts.size() > 1) {
        argv.insert(argv.end(), {fmt::format("--nnodes={}", hosts.size()), "--rdzv_backend=c10d",
                                 fmt::format("--rdzv_endpoint={}", hosts[0].name)});
    }
    argv.emplace_back("--no_python");
    return argv;
}

Argv mpirun_argv(const std::vector<ProcessInfo>& processes, const std::vector<Host>& hosts) {
    Argv argv{"mpirun", "-np", std::to_string(processes.size())};
    Argv slots;
    for (const Host& host : hosts) slots.push_back(fmt::format("{}:{}", host.name, host.processes.size()));
    const std::string list = fmt::format("{}", fmt::join(slots, ","));
    if (list.size() > max_host_list_length) {
        argv.insert(argv.end(), {"--hostfile", "HOSTFILE"});
    } else if (hosts.size() > 1) {
        argv.insert(argv.end(), {"--host", list});
    }
    return argv;
}

}  // namespace

std::vector<std::string> launcher_argv(const Launch& launch, const std::vector<ProcessInfo>& processes) {
    const std::vector<Host> hosts = hosts_of(processes);
    if (launch.launcher == Launcher::srun) return srun_argv(launch, processes, hosts);
    if (processes.size() == 1) return {};
    // If the launcher that set RANK and WORLD_SIZE is unknown, mpirun can start the same processes.
    return launch.launcher == Launcher::torchrun ? torchrun_argv(hosts) : mpirun_argv(processes, hosts);
}

std::vector<std::string> common_settings_argv(const std::vector<ProcessInfo>& processes) {
    Argv argv;
    for (const Fact& fact : facts_of(processes)) {
        if (!fact.host.empty() || !(fact.key.starts_with("NCCL_") || fact.key == gpu_vendor.visible_devices)) continue;
        if (argv.empty()) argv.emplace_back("env");
        argv.push_back(fmt::format("{}={}", fact.key, fact.value));
    }
    return argv;
}

}  // namespace rollcall
