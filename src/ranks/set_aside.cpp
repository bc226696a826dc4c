#include "ranks/set_aside.hpp"

#include <set>

namespace rollcall {

std::pair<Deal, SetAside> deal_to_working_hosts(const std::vector<Task>& tasks, const DealOptions& options) {
    std::set<std::string> unusable;
    std::vector<std::string> problems;
    problems.reserve(tasks.size());
    for (const Task& task : tasks) {
        if (!problems.emplace_back(task.gpu_problem).empty()) unusable.insert(task.host);
    }
    SetAside aside{findings_by_problem(tasks, problems)};

    while (true) {
        std::vector<Task> working;
        std::vector<int> processes;
        for (int process = 0; process < std::ssize(tasks); ++process) {
            if (unusable.contains(tasks[process].host)) continue;
            working.push_back(tasks[process]);
            processes.push_back(process);
        }
        if (working.empty()) return {};
        Deal deal = deal_gpus(working, options);
        if (!deal.ranks.empty()) {
            for (Rank& rank : deal.ranks) rank.process = processes[rank.process];
            if (unusable.size() < hosts_of(working).size()) aside.broken_hosts.assign(unusable.begin(), unusable.end());
            return {deal, aside};
        }
        for (const Finding& finding : deal.findings) {
            if (finding.host.empty()) return {};
            unusable.insert(finding.host);
            aside.findings.push_back(finding);
        }
    }
}

}  // namespace rollcall
