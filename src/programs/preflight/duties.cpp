#include "programs/preflight/duties.hpp"

#include <algorithm>
#include <set>

namespace rollcall::diagnose {
namespace {

void keep_lowest(Limits& limits, const Limits& other) {
    for (const auto member :
         {&Limits::locked_bytes, &Limits::stack_bytes, &Limits::descriptors, &Limits::shm_free_bytes}) {
        const Reading& theirs = other.*member;
        if (theirs.is_known() && theirs.value < (limits.*member).value) limits.*member = theirs;
    }
}

}  // namespace

std::vector<Duty> share_duties(const std::vector<Task>& tasks, const std::vector<Rank>& ranks) {
    std::set<std::string> dealt;
    for (const Rank& rank : ranks) dealt.insert(rank.uuid);
    std::vector<Duty> duties(tasks.size());
    for (const Host& host : hosts_of(tasks)) {
        duties[host.tasks.front()].reads_host = true;
        std::set<std::string> taken;
        for (const int task : host.tasks) {
            duties[task].visible_gpus = static_cast<int>(tasks[task].gpus.size());
            for (const Gpu& gpu : tasks[task].gpus) {
                if (taken.insert(gpu.uuid).second)
                    duties[task].gpus.push_back({gpu.device, gpu.pci, gpu.model, dealt.contains(gpu.uuid)});
            }
        }
    }
    return duties;
}

std::vector<HostState> join_by_host(const std::vector<Task>& tasks, const std::vector<HostState>& parts) {
    std::vector<HostState> states;
    for (const Host& host : hosts_of(tasks)) {
        HostState& state = states.emplace_back(parts[host.tasks.front()]);
        state.name = host.name;
        state.gpus.clear();
        for (const int task : host.tasks) {
            std::ranges::copy(parts[task].gpus, std::back_inserter(state.gpus));
            keep_lowest(state.limits, parts[task].limits);
            state.chooses_gpus |=
                tasks[task].settings.contains("CUDA_VISIBLE_DEVICES") || tasks[task].allocated_gpus > 0;
            if (state.gpu_problem.empty()) state.gpu_problem = tasks[task].gpu_problem;
            for (const char* key : {"kernel", "cuda_driver", "cuda_runtime", "nccl_version", "nccl_path"}) {
                if (tasks[task].settings.contains(key)) state.software.emplace(key, tasks[task].settings.at(key));
            }
        }
    }
    return states;
}

}  // namespace rollcall::diagnose
