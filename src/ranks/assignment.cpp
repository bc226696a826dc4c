#include "ranks/assignment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"

namespace rollcall {
namespace {

using GpuList = std::vector<const Gpu*>;

std::optional<int> count_asked(const ProcessInfo& info, const AssignmentOptions& options) {
    if (info.asked_gpus > 0) return info.asked_gpus;
    return info.first_gpu >= 0 ? options.gpus_per_process.value_or(1) : options.gpus_per_process;
}

/// Deals one host's GPUs.
class HostAssigner {
public:
    HostAssigner(const std::vector<ProcessInfo>& processes, const Host& host, const AssignmentOptions& options)
        : processes_(processes), host_(host), options_(options) {
        for (const int info : host.processes) {
            for (const Gpu& gpu : processes[info].gpus) seen_by_[gpu.uuid].push_back(info);
        }
    }

    /// Fills in this host's `gpus_of`, or says why it cannot.
    std::optional<std::string> assignment(std::vector<GpuList>& gpus_of) {
        // Those with the least choice go first.
        std::vector<int> order = host_.processes;
        std::ranges::stable_sort(
            order, {}, [&](int info) { return processes_[info].first_gpu >= 0 ? 0 : processes_[info].gpus.size(); });
        for (const int info : order) {
            gpus_of[info] = choose_gpus(info);
            if (gpus_of[info].empty()) return shortage_message(info);
        }
        return std::nullopt;
    }

    int visible() const { return static_cast<int>(seen_by_.size()); }
    int used() const { return static_cast<int>(user_counts_.size()); }

private:
    bool is_private(const Gpu* gpu) const { return seen_by_.at(gpu->uuid).size() == 1; }
    std::size_t user_count(const Gpu* gpu) const {
        return user_counts_.contains(gpu->uuid) ? user_counts_.at(gpu->uuid) : 0;
    }

    GpuList choose_gpus(int info) {
        GpuList chosen;
        for (const Gpu& gpu : processes_[info].gpus) chosen.push_back(&gpu);
        const auto own = std::ranges::count_if(chosen, [&](const Gpu* gpu) { return is_private(gpu); });
        const std::size_t wanted = count_asked(processes_[info], options_).value_or(std::max(static_cast<int>(own), 1));
        if (const std::int64_t first = processes_[info].first_gpu; first >= 0) {
            std::erase_if(chosen,
                          [&](const Gpu* gpu) { return static_cast<std::size_t>(gpu->device - first) >= wanted; });
        }
        if (chosen.size() < wanted) return {};

        std::ranges::stable_sort(chosen, {},
                                 [&](const Gpu* gpu) { return std::pair(user_count(gpu), !is_private(gpu)); });
        chosen.resize(wanted);
        if (user_count(chosen.back()) > 0 && !options_.share_gpus) return {};
        for (const Gpu* gpu : chosen) ++user_counts_[gpu->uuid];
        std::ranges::sort(chosen, {}, &Gpu::device);
        return chosen;
    }

    std::string shortage_message(int info) const {
        const auto& gpus = processes_[info].gpus;
        const std::int64_t each = count_asked(processes_[info], options_).value_or(1);
        const std::int64_t count = std::ssize(host_.processes);
        if (const int first = processes_[info].first_gpu; first >= 0) {
            return fmt::format(
                "NCCL_TESTS_DEVICE or NCCL_TESTS_COMM_LOCAL_RANK gives task {} on {} {} from device {}, but {}. Change "
                "or unset it.",
                info, host_.name, count_of(each, "GPU"), first,
                first + each > std::ssize(gpus) ? fmt::format("it sees only {}", gpus.size())
                                                : "another task takes the same");
        }
        if (gpus.size() == 1 && each == 1) {
            return fmt::format(
                "tasks {} on {} need a GPU each, but task {} sees only {}, which is taken. Give each task a GPU of its "
                "own, start fewer tasks, or pass --share-gpus.",
                fold_ranges(seen_by_.at(gpus[0].uuid)), host_.name, info, gpus[0].uuid);
        }
        if (each == 1 && count > visible()) {
            return fmt::format("{} has {} but runs {} tasks. Start at most {} a node, or request more GPUs.",
                               host_.name, count_of(visible(), "GPU"), count, count_of(visible(), "task"));
        }
        if (each * count > visible()) {
            return fmt::format(
                "{} has {} but needs {}, for {} with {}-g {}. Lower -g, start fewer tasks, or request more GPUs.",
                host_.name, count_of(visible(), "GPU"), each * count, count_of(count, "task"),
                options_.threads > 1 ? fmt::format("-t {} ", options_.threads) : "", each / options_.threads);
        }
        return fmt::format(
            "task {} on {} needs {}, but sees {} and too few are left for it. Lower -g, or change "
            "CUDA_VISIBLE_DEVICES.",
            info, host_.name, count_of(each, "GPU"), gpus.size());
    }

    const std::vector<ProcessInfo>& processes_;
    const Host& host_;
    const AssignmentOptions& options_;
    std::map<std::string_view, std::vector<int>> seen_by_;
    std::map<std::string_view, std::size_t> user_counts_;
};

/// A host whose GPU has fallen off the bus must not pass on the rest.
std::optional<std::string> missing_gpus(const std::string& host, int visible, int allocated, int most_elsewhere) {
    if (visible >= std::max(allocated, most_elsewhere)) return std::nullopt;
    return fmt::format("{} shows {}, but {}. Check nvidia-smi there, or choose the count with -g.", host,
                       count_of(visible, "GPU"),
                       visible < allocated ? fmt::format("Slurm gave it {}", allocated)
                                           : fmt::format("other hosts show {}", most_elsewhere));
}

std::optional<std::string> unseen_gpus(const Host& host, const std::vector<ProcessInfo>& processes) {
    for (const int info : host.processes) {
        if (std::ssize(processes[info].gpus) >= processes[info].listed_gpus) continue;
        return fmt::format(
            "{} shows {} of the {} in CUDA_VISIBLE_DEVICES. Check nvidia-smi there, or correct the list.", host.name,
            count_of(processes[info].gpus.size(), "GPU"), processes[info].listed_gpus);
    }
    return std::nullopt;
}

/// Where Slurm binds GPUs to tasks, those of the host that it bound to none are not missing.
int gpus_given(const Host& host, const std::vector<ProcessInfo>& processes) {
    const int allocated = processes[host.processes[0]].allocated_gpus;
    int bound = 0;
    for (const int info : host.processes)
        bound += processes[info].bound_gpus > 0 ? processes[info].bound_gpus : allocated;
    return std::min(allocated, bound);
}

std::optional<Finding> gpu_on_two_hosts(const std::vector<ProcessInfo>& processes,
                                        const std::vector<GpuList>& gpus_of) {
    std::map<std::string_view, std::set<std::string>> hosts_with;
    for (std::size_t info = 0; info < processes.size(); ++info) {
        for (const Gpu* gpu : gpus_of[info]) hosts_with[gpu->uuid].insert(processes[info].host);
    }
    std::erase_if(hosts_with, [](const auto& entry) { return entry.second.size() == 1; });
    if (hosts_with.empty()) return std::nullopt;
    const auto& [uuid, hosts] = *hosts_with.begin();
    const std::string others =
        hosts_with.size() == 1 ? "" : fmt::format(" ({} are used twice or more)", count_of(hosts_with.size(), "GPU"));
    return Finding{Verdict::error, -1, "",
                   fmt::format("{} would use the same GPU, {}{}, so they are containers on one machine. Give each GPUs "
                               "of its own, or pass --share-gpus.",
                               list_of({hosts.begin(), hosts.end()}), uuid, others)};
}

}  // namespace

RankAssignment assign_gpus(const std::vector<ProcessInfo>& processes, const AssignmentOptions& options) {
    RankAssignment assignment;
    const std::vector<Host> hosts = hosts_of(processes);
    std::vector<GpuList> gpus_of(processes.size());
    std::vector<int> visible;
    std::vector<std::string> hosts_with_idle;
    int idle = 0;
    for (const Host& host : hosts) {
        HostAssigner assigner(processes, host, options);
        if (auto shortage_message = assigner.assignment(gpus_of))
            assignment.findings.push_back({Verdict::error, -1, host.name, *shortage_message});
        visible.push_back(assigner.visible());
        idle += assigner.visible() - assigner.used();
        if (assigner.used() < assigner.visible()) hosts_with_idle.push_back(host.name);
    }
    if (assignment.findings.empty() && !options.share_gpus) {
        if (auto duplicate = gpu_on_two_hosts(processes, gpus_of)) assignment.findings.push_back(*duplicate);
    }
    if (!assignment.findings.empty()) return assignment;

    const int most = std::ranges::max(visible);
    for (std::size_t i = 0; i < hosts.size(); ++i) {
        const auto has_count = [&](int info) { return count_asked(processes[info], options).has_value(); };
        if (std::ranges::any_of(hosts[i].processes, has_count)) continue;
        if (auto missing = missing_gpus(hosts[i].name, visible[i], gpus_given(hosts[i], processes), most)) {
            assignment.findings.push_back({Verdict::incomplete, -1, hosts[i].name, *missing});
        } else if (auto unseen = unseen_gpus(hosts[i], processes)) {
            assignment.findings.push_back({Verdict::incomplete, -1, hosts[i].name, *unseen});
        }
    }
    for (int info = 0; info < std::ssize(processes); ++info) {
        for (const Gpu* gpu : gpus_of[info]) {
            assignment.ranks.push_back({static_cast<int>(assignment.ranks.size()), processes[info].host, gpu->device,
                                        gpu->uuid, gpu->pci, gpu->model, info, processes[info].pid});
        }
    }
    if (idle > 0) {
        assignment.notes.push_back(fmt::format("{} left idle on {}. Start a task for each GPU, or raise -g.",
                                               count_of(idle, "GPU"), list_of(hosts_with_idle)));
    }
    if (std::ranges::max(count_sharers(assignment.ranks)) > 1) {
        assignment.notes.emplace_back(
            "ranks share GPUs and take turns on them, so the times say nothing about any link.");
    }
    return assignment;
}

RankAssignment assign_host_memory(const std::vector<ProcessInfo>& processes) {
    RankAssignment assignment;
    for (int info = 0; info < std::ssize(processes); ++info) {
        assignment.ranks.push_back({info, processes[info].host, -1, "", "", "host memory", info, processes[info].pid});
    }
    return assignment;
}

std::vector<int> count_sharers(const std::vector<Rank>& ranks) {
    const auto memory_of = [](const Rank& rank) -> std::string_view {
        return rank.uuid.empty() ? rank.host : rank.uuid;
    };
    std::map<std::string_view, int> users;
    for (const Rank& rank : ranks) ++users[memory_of(rank)];
    std::vector<int> sharers;
    sharers.reserve(ranks.size());
    for (const Rank& rank : ranks) sharers.push_back(users[memory_of(rank)]);
    return sharers;
}

}  // namespace rollcall
