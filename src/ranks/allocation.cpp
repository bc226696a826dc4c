#include "ranks/allocation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <sstream>

#include "core/text.hpp"
#include "core/vendor.hpp"

namespace rollcall {
namespace {

using RanksByProcess = std::vector<std::vector<const Rank*>>;

RanksByProcess ranks_by_process(const std::vector<ProcessInfo>& processes, const std::vector<Rank>& ranks) {
    RanksByProcess by_process(processes.size());
    for (const Rank& rank : ranks) by_process[rank.process].push_back(&rank);
    return by_process;
}

/// CPUs and the GPUs that they drive.
struct CpuUse {
    CpuMask cpus;
    std::size_t gpus = 0;

    void add(const CpuMask& more_cpus, std::size_t more_gpus) {
        cpus.resize(std::max(cpus.size(), more_cpus.size()));
        for (std::size_t word = 0; word < more_cpus.size(); ++word) cpus[word] |= more_cpus[word];
        gpus += more_gpus;
    }

    std::size_t cpu_count() const {
        std::size_t count = 0;
        for (const std::uint64_t word : cpus) count += std::popcount(word);
        return count;
    }

    bool is_short() const { return cpu_count() > 0 && cpu_count() < gpus; }
};

/// Empty when the host has enough CPUs.
std::string shortage_on(const Host& host, const std::vector<ProcessInfo>& processes, const RanksByProcess& by_process) {
    CpuUse whole;
    for (const int process : host.processes) {
        const CpuUse own{processes[process].cpus, by_process[process].size()};
        if (own.is_short())
            return fmt::format("a process has {} for {} GPUs", count_of(own.cpu_count(), "CPU"), own.gpus);
        whole.add(own.cpus, own.gpus);
    }
    if (!whole.is_short()) return "";
    return fmt::format("the processes share {} for {} GPUs", count_of(whole.cpu_count(), "CPU"), whole.gpus);
}

bool hides_a_gpu(const Host& host, const std::vector<ProcessInfo>& processes, const RanksByProcess& by_process) {
    for (const int owner : host.processes) {
        for (const Rank* rank : by_process[owner]) {
            const auto cannot_see_it = [&](int process) {
                return std::ranges::count(processes[process].gpus, rank->uuid, &Gpu::uuid) == 0;
            };
            if (std::ranges::any_of(host.processes, cannot_see_it)) return true;
        }
    }
    return false;
}

bool binds_gpus_to_tasks(const Environment& environment) {
    const auto names_gpus = [&](std::string_view name) {
        return value_of(environment, name).find("gpu") != std::string::npos;
    };
    return environment.contains("SLURM_GPUS_PER_TASK") || environment.contains("SLURM_GPU_BIND") ||
           names_gpus("SLURM_TRES_PER_TASK") || names_gpus("SLURM_TRES_BIND");
}

}  // namespace

void read_gpu_allocation(const Environment& environment, Launcher chosen, ProcessInfo& info) {
    // CUDA ignores a negative index and everything after it.
    std::istringstream visible(value_of(environment, gpu_vendor.visible_devices));
    int listed = 0;
    for (std::string entry; std::getline(visible, entry, ',') && !entry.empty() && entry[0] != '-';) ++listed;
    info.listed_gpus = listed;
    info.allocated_gpus = integer_of(environment, "SLURM_GPUS_ON_NODE").value_or(0);
    // With --launcher none, the host's other GPUs belong to other runs.
    if (chosen == Launcher::none) info.allocated_gpus = std::min(info.allocated_gpus, listed);
    if (binds_gpus_to_tasks(environment)) info.bound_gpus = listed;
}

std::string cpu_shortage_note(const std::vector<ProcessInfo>& processes, const std::vector<Rank>& ranks) {
    const RanksByProcess by_process = ranks_by_process(processes, ranks);
    std::vector<std::string> hosts;
    std::string example;
    for (const Host& host : hosts_of(processes)) {
        const std::string shortage = shortage_on(host, processes, by_process);
        if (shortage.empty()) continue;
        if (hosts.empty()) example = shortage;
        hosts.push_back(host.name);
    }
    if (hosts.empty()) return "";
    return fmt::format(
        "{}: there are fewer CPUs than GPUs ({}), which can slow the calls. Give each GPU at least one CPU, with srun "
        "--cpus-per-task or mpirun --bind-to none.",
        list_of(hosts, 4), example);
}

bool processes_share_cpus(const std::vector<ProcessInfo>& processes) {
    return std::ranges::any_of(hosts_of(processes), [&](const Host& host) {
        CpuUse whole;
        for (const int process : host.processes) whole.add(processes[process].cpus, 1);
        return whole.is_short();
    });
}

std::string gpu_isolation_note(const std::vector<ProcessInfo>& processes, const std::vector<Rank>& ranks) {
    const RanksByProcess by_process = ranks_by_process(processes, ranks);
    std::vector<std::string> hosts;
    for (const Host& host : hosts_of(processes)) {
        if (hides_a_gpu(host, processes, by_process)) hosts.push_back(host.name);
    }
    if (hosts.empty()) return "";
    return fmt::format(
        "the processes on {} cannot see each other's GPUs, which may prevent peer access. Use --gpus-per-node in place "
        "of "
        "--gpus-per-task, add --gpu-bind=none, or give them all the same {}.",
        list_of(hosts, 4), gpu_vendor.visible_devices);
}

}  // namespace rollcall
