#include "ranks/relaunch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/host_names.hpp"
#include "core/vendor.hpp"

namespace rollcall {
namespace {

using Words = std::vector<std::string>;

/// Every finding of wrong data ends with the command, so a longer host list is replaced by a file name.
constexpr std::size_t max_host_list_length = 1000;

Words srun_argv(const Launch& launch, const std::vector<ProcessInfo>& processes, const std::vector<Host>& hosts) {
    // Slurm's names for the nodes need not be their host names.
    Words names = launch.hosts;
    if (names.empty()) {
        for (const Host& host : hosts) names.push_back(host.name);
    }
    const std::string list = slurm_host_list(names);
    Words words{"srun"};
    if (launch.mpi_joins) words.emplace_back(launch.description.ends_with("(pmi2)") ? "--mpi=pmi2" : "--mpi=pmix");
    words.insert(words.end(), {"--nodelist=" + (list.size() > max_host_list_length ? "./HOSTFILE" : list),
                               fmt::format("--nodes={}", names.size()), fmt::format("--ntasks={}", processes.size())});
    if (processes[0].allocated_gpus > 0)
        words.push_back(fmt::format("--gpus-per-node={}", processes[0].allocated_gpus));
    return words;
}

/// The user must run this command on each host.
Words torchrun_argv(const std::vector<Host>& hosts) {
    Words words{"torchrun", fmt::format("--nproc_per_node={}", hosts[0].processes.size())};
    if (hosts.size() > 1) {
        words.insert(words.end(), {fmt::format("--nnodes={}", hosts.size()), "--rdzv_backend=c10d",
                                   fmt::format("--rdzv_endpoint={}", hosts[0].name)});
    }
    words.emplace_back("--no_python");
    return words;
}

Words mpirun_argv(const std::vector<ProcessInfo>& processes, const std::vector<Host>& hosts) {
    Words words{"mpirun", "-np", std::to_string(processes.size())};
    Words slots;
    for (const Host& host : hosts) slots.push_back(fmt::format("{}:{}", host.name, host.processes.size()));
    const std::string list = fmt::format("{}", fmt::join(slots, ","));
    if (list.size() > max_host_list_length) {
        words.insert(words.end(), {"--hostfile", "HOSTFILE"});
    } else if (hosts.size() > 1) {
        words.insert(words.end(), {"--host", list});
    }
    return words;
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
    Words words;
    for (const Fact& fact : facts_of(processes)) {
        if (!fact.host.empty() || !(fact.key.starts_with("NCCL_") || fact.key == gpu_vendor.visible_devices)) continue;
        if (words.empty()) words.emplace_back("env");
        words.push_back(fmt::format("{}={}", fact.key, fact.value));
    }
    return words;
}

}  // namespace rollcall
