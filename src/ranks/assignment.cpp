#include "ranks/assignment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/diagnosis.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"

namespace rollcall {
namespace {

using GpuList = std::vector<const Gpu*>;

std::optional<int> count_asked(const ProcessInfo& info, const AssignmentOptions& options) {
    if (info.asked_gpus > 0) return info.asked_gpus;
    return info.first_gpu >= 0 ? options.gpus_per_process.value_or(1) : options.gpus_per_process;
}

/// Assigns the GPUs of one host to its processes.
class HostAssigner {
public:
    HostAssigner(const std::vector<ProcessInfo>& processes, const Host& host, const AssignmentOptions& options)
        : processes_(processes), host_(host), options_(options) {
        for (const int process : host.processes) {
            for (const Gpu& gpu : processes[process].gpus) seen_by_[gpu.uuid].push_back(process);
        }
    }

    /// Fills in `gpus_of` for this host's processes. Returns an error message if there are too few GPUs.
    std::optional<std::string> assign(std::vector<GpuList>& gpus_of) {
        // The processes that can choose among the fewest GPUs go first.
        std::vector<int> order = host_.processes;
        std::ranges::stable_sort(order, {}, [&](int process) {
            return processes_[process].first_gpu >= 0 ? 0 : processes_[process].gpus.size();
        });
        for (const int process : order) {
            gpus_of[process] = choose_gpus(process);
            if (gpus_of[process].empty()) return shortage_message(process);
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

    GpuList choose_gpus(int process) {
        GpuList chosen;
        for (const Gpu& gpu : processes_[process].gpus) chosen.push_back(&gpu);
        const auto own = std::ranges::count_if(chosen, [&](const Gpu* gpu) { return is_private(gpu); });
        const std::size_t wanted =
            count_asked(processes_[process], options_).value_or(std::max(static_cast<int>(own), 1));
        if (const std::int64_t first = processes_[process].first_gpu; first >= 0) {
            std::erase_if(chosen,
                          [&](const Gpu* gpu) { return static_cast<std::size_t>(gpu->device - first) >= wanted; });
        }
        if (chosen.size() * (options_.share_gpus ? max_own_ranks_on_a_gpu : 1) < wanted) return {};

        std::ranges::stable_sort(chosen, {},
                                 [&](const Gpu* gpu) { return std::pair(user_count(gpu), !is_private(gpu)); });
        chosen.reserve(wanted);
        for (std::size_t next = 0; chosen.size() < wanted; ++next) chosen.push_back(chosen[next]);
        chosen.resize(wanted);
        if (user_count(chosen.back()) > 0 && !options_.share_gpus) return {};
        for (const Gpu* gpu : chosen) ++user_counts_[gpu->uuid];
        std::ranges::sort(chosen, {}, &Gpu::device);
        return chosen;
    }

    std::string shortage_message(int process) const {
        const auto& gpus = processes_[process].gpus;
        const std::int64_t each = count_asked(processes_[process], options_).value_or(1);
        const std::int64_t count = std::ssize(host_.processes);
        if (const int first = processes_[process].first_gpu; first >= 0) {
            return fmt::format(
                "process {} on {} cannot take {} from device {}, because {}. Change or unset NCCL_TESTS_DEVICE or "
                "NCCL_TESTS_COMM_LOCAL_RANK, which chose that device.",
                process, host_.name, count_of(each, "GPU"), first,
                first + each > std::ssize(gpus) ? fmt::format("it sees only {}", count_of(gpus.size(), "GPU"))
                                                : "another process uses the same GPU");
        }
        if (options_.share_gpus) {
            return fmt::format(
                "process {} on {} needs {}, but sees {}, and --share-gpus puts at most {} of its ranks on each. Lower "
                "-g or -t.",
                process, host_.name, count_of(each, "rank"), count_of(gpus.size(), "GPU"), max_own_ranks_on_a_gpu);
        }
        if (gpus.size() == 1 && each == 1) {
            return fmt::format(
                "processes {} on {} need one GPU each, but process {} sees only {}, which another process uses. Give "
                "each process its own GPU, start fewer processes, or pass --share-gpus.",
                fold_ranges(seen_by_.at(gpus[0].uuid)), host_.name, process, gpus[0].uuid);
        }
        if (each == 1 && count > visible()) {
            return fmt::format("{} has {} but runs {} processes. Start at most {} on it, or request more GPUs.",
                               host_.name, count_of(visible(), "GPU"), count, visible());
        }
        if (each * count > visible()) {
            return fmt::format(
                "{} has {} but needs {}, for {} {} with {}-g {}. Lower -g, start fewer processes, or request more "
                "GPUs.",
                host_.name, count_of(visible(), "GPU"), each * count, count, count == 1 ? "process" : "processes",
                options_.threads > 1 ? fmt::format("-t {} ", options_.threads) : "", each / options_.threads);
        }
        return fmt::format(
            "process {} on {} needs {}, but too few of the {} that it sees are free for it. Lower -g, or change "
            "{}.",
            process, host_.name, count_of(each, "GPU"), gpus.size(), gpu_vendor.visible_devices);
    }

    const std::vector<ProcessInfo>& processes_;
    const Host& host_;
    const AssignmentOptions& options_;
    std::map<std::string_view, std::vector<int>> seen_by_;
    std::map<std::string_view, std::size_t> user_counts_;
};

/// A host with a GPU that has fallen off the bus must not get a PASS for its remaining GPUs.
std::optional<std::string> missing_gpus(const std::string& host, int visible, int allocated, int max_on_other_hosts) {
    if (visible >= std::max(allocated, max_on_other_hosts)) return std::nullopt;
    return fmt::format("{1} shows {2}, but {3}. Check {0} on that host. If the count is intended, give it with -g.",
                       gpu_vendor.tool, host, count_of(visible, "GPU"),
                       visible < allocated ? fmt::format("Slurm gave it {}", allocated)
                                           : fmt::format("other hosts show {}", max_on_other_hosts));
}

/// A job or a container may get fewer GPUs on purpose. A GPU counts as lost if Slurm gave the job more, or if a whole
/// host has one less than the `usual` four or more. It never does if a list chose these GPUs.
Diagnosis diagnose_missing_gpus(const ProcessInfo& first, int visible, int allocated, int usual) {
    const bool is_chosen = first.listed_gpus > 0 && first.listed_gpus <= std::ssize(first.gpus);
    const bool is_lost = !is_chosen && (allocated > 0 ? visible < allocated : usual >= 4 && visible + 1 == usual);
    const std::string next_step = fmt::format("check {} and dmesg", gpu_vendor.tool);
    if (!is_lost) return unknown_cause("fewer GPUs than expected", next_step);
    return with_figure(part_fault("a GPU is missing", next_step), visible, "GPUs", std::max(allocated, usual));
}

std::optional<std::string> unseen_gpus(const Host& host, const std::vector<ProcessInfo>& processes) {
    for (const int process : host.processes) {
        if (std::ssize(processes[process].gpus) >= processes[process].listed_gpus) continue;
        return fmt::format("{} shows {} of the {} in {}. Check {} on that host, or correct the list.", host.name,
                           count_of(processes[process].gpus.size(), "GPU"), processes[process].listed_gpus,
                           gpu_vendor.visible_devices, gpu_vendor.tool);
    }
    return std::nullopt;
}

/// When Slurm binds GPUs to tasks, a GPU that it bound to no task does not count as missing.
int gpus_given(const Host& host, const std::vector<ProcessInfo>& processes) {
    const int allocated = processes[host.processes[0]].allocated_gpus;
    int bound = 0;
    for (const int process : host.processes)
        bound += processes[process].bound_gpus > 0 ? processes[process].bound_gpus : allocated;
    return std::min(allocated, bound);
}

std::optional<Finding> gpu_on_two_hosts(const std::vector<ProcessInfo>& processes,
                                        const std::vector<GpuList>& gpus_of) {
    std::map<std::string_view, std::set<std::string>> hosts_with;
    for (std::size_t process = 0; process < processes.size(); ++process) {
        for (const Gpu* gpu : gpus_of[process]) hosts_with[gpu->uuid].insert(processes[process].host);
    }
    std::erase_if(hosts_with, [](const auto& entry) { return entry.second.size() == 1; });
    if (hosts_with.empty()) return std::nullopt;
    const auto& [uuid, hosts] = *hosts_with.begin();
    const std::string others =
        hosts_with.size() == 1 ? "" : fmt::format(" ({} are used twice or more)", count_of(hosts_with.size(), "GPU"));
    return Finding{Verdict::error, -1, "",
                   fmt::format("{} would use the same GPU, {}{}, so they are containers on one machine. Give each "
                               "container its own GPUs, or pass --share-gpus.",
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
        if (auto shortage_message = assigner.assign(gpus_of))
            assignment.findings.push_back(
                {.host = host.name,
                 .text = *shortage_message,
                 .diagnosis = setup_problem("too few GPUs for the job", "check the job's count of GPUs")});
        visible.push_back(assigner.visible());
        idle += assigner.visible() - assigner.used();
        if (assigner.used() < assigner.visible()) hosts_with_idle.push_back(host.name);
    }
    if (assignment.findings.empty() && !options.share_gpus) {
        if (auto duplicate = gpu_on_two_hosts(processes, gpus_of)) assignment.findings.push_back(*duplicate);
    }
    if (!assignment.findings.empty()) return assignment;

    const int most = std::ranges::max(visible);
    const bool is_most_usual = 2 * std::ranges::count(visible, most) >= std::ssize(visible);
    for (std::size_t i = 0; i < hosts.size(); ++i) {
        const auto has_count = [&](int process) { return count_asked(processes[process], options).has_value(); };
        if (std::ranges::any_of(hosts[i].processes, has_count)) continue;
        const int given = gpus_given(hosts[i], processes);
        if (auto missing = missing_gpus(hosts[i].name, visible[i], given, most)) {
            const Diagnosis diagnosis =
                diagnose_missing_gpus(processes[hosts[i].processes[0]], visible[i], given, is_most_usual ? most : 0);
            assignment.findings.push_back(
                {.kind = Verdict::incomplete, .host = hosts[i].name, .text = *missing, .diagnosis = diagnosis});
        } else if (auto unseen = unseen_gpus(hosts[i], processes)) {
            assignment.findings.push_back(
                {.kind = Verdict::incomplete,
                 .host = hosts[i].name,
                 .text = *unseen,
                 .diagnosis = setup_problem("a listed GPU is not visible",
                                            fmt::format("check {}", gpu_vendor.visible_devices))});
        }
    }
    for (int process = 0; process < std::ssize(processes); ++process) {
        for (const Gpu* gpu : gpus_of[process]) {
            assignment.ranks.push_back({static_cast<int>(assignment.ranks.size()), processes[process].host, gpu->device,
                                        gpu->uuid, gpu->pci, gpu->model, process, processes[process].pid});
        }
    }
    if (idle > 0) {
        assignment.notes.push_back(fmt::format("{} left idle on {}. Start a process for each GPU, or raise -g.",
                                               count_of(idle, "GPU"), list_of(hosts_with_idle)));
    }
    if (std::ranges::max(count_sharers(assignment.ranks)) > 1) {
        assignment.notes.emplace_back("ranks share GPUs and take turns on them, so the times do not measure any link.");
    }
    return assignment;
}

RankAssignment assign_host_memory(const std::vector<ProcessInfo>& processes) {
    RankAssignment assignment;
    for (int process = 0; process < std::ssize(processes); ++process) {
        assignment.ranks.push_back(
            {process, processes[process].host, -1, "", "", "host memory", process, processes[process].pid});
    }
    return assignment;
}

int most_own_ranks_on_a_gpu(const std::vector<Rank>& ranks) {
    std::map<std::pair<int, int>, int> counts;
    int most = 0;
    for (const Rank& rank : ranks) most = std::max(most, ++counts[{rank.process, rank.device}]);
    return most;
}

bool any_shares_a_gpu(const std::vector<Rank>& some, const std::vector<Rank>& all) {
    std::map<std::string_view, int> by_uuid;
    std::map<std::pair<std::string_view, std::string_view>, int> by_address;
    for (const Rank& rank : all) {
        ++by_uuid[rank.uuid];
        ++by_address[{rank.host, rank.pci}];
    }
    return std::ranges::any_of(some, [&](const Rank& rank) {
        return rank.device >= 0 && (by_uuid[rank.uuid] > 1 || by_address[{rank.host, rank.pci}] > 1);
    });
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
