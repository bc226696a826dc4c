#include "ranks/excluded_hosts.hpp"

#include <set>

namespace rollcall {

std::pair<RankAssignment, ExcludedHosts> assign_to_working_hosts(const std::vector<ProcessInfo>& processes,
                                                                 const AssignmentOptions& options) {
    std::set<std::string> unusable;
    std::vector<std::string> problems;
    problems.reserve(processes.size());
    for (const ProcessInfo& info : processes) {
        if (!problems.emplace_back(info.gpu_problem).empty()) unusable.insert(info.host);
    }
    ExcludedHosts excluded{findings_by_problem(processes, problems)};

    while (true) {
        std::vector<ProcessInfo> working;
        std::vector<int> process_numbers;
        for (int process = 0; process < std::ssize(processes); ++process) {
            if (unusable.contains(processes[process].host)) continue;
            working.push_back(processes[process]);
            process_numbers.push_back(process);
        }
        if (working.empty()) return {};
        RankAssignment assignment = assign_gpus(working, options);
        if (!assignment.ranks.empty()) {
            for (Rank& rank : assignment.ranks) rank.process = process_numbers[rank.process];
            if (unusable.size() < hosts_of(working).size())
                excluded.broken_hosts.assign(unusable.begin(), unusable.end());
            return {assignment, excluded};
        }
        for (const Finding& finding : assignment.findings) {
            if (finding.host.empty()) return {};
            unusable.insert(finding.host);
            excluded.findings.push_back(finding);
        }
    }
}

}  // namespace rollcall
