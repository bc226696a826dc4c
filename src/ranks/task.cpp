#include "ranks/task.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "core/host_names.hpp"
#include "core/text.hpp"

namespace rollcall {

std::vector<Host> hosts_of(const std::vector<Task>& tasks) {
    std::vector<Host> hosts;
    std::map<std::string_view, std::size_t> index_of;
    for (int task = 0; task < std::ssize(tasks); ++task) {
        const auto [entry, is_new] = index_of.emplace(tasks[task].host, hosts.size());
        if (is_new) hosts.push_back({tasks[task].host, {}});
        hosts[entry->second].tasks.push_back(task);
    }
    return hosts;
}

std::vector<Finding> findings_by_problem(const std::vector<Task>& tasks, const std::vector<std::string>& problems) {
    std::map<std::string_view, std::set<std::string>> hosts_with;
    for (std::size_t task = 0; task < tasks.size(); ++task) {
        if (!problems[task].empty()) hosts_with[problems[task]].insert(tasks[task].host);
    }
    std::vector<Finding> findings;
    findings.reserve(hosts_with.size());
    for (const auto& [problem, hosts] : hosts_with) {
        findings.push_back({Verdict::error, -1, hosts.size() == 1 ? *hosts.begin() : "",
                            fmt::format("{}: {}", name_hosts({hosts.begin(), hosts.end()}), problem)});
    }
    return findings;
}

std::vector<Fact> facts_of(const std::vector<Task>& tasks) {
    struct Holders {
        std::size_t tasks = 0;
        std::set<std::string_view> hosts;
    };
    std::map<std::pair<std::string_view, std::string_view>, Holders> holders_of;
    for (const Task& task : tasks) {
        for (const auto& [key, value] : task.settings) {
            Holders& holders = holders_of[{key, value}];
            ++holders.tasks;
            holders.hosts.insert(task.host);
        }
    }
    std::vector<Fact> facts;
    for (auto& [setting, holders] : holders_of) {
        if (holders.tasks == tasks.size()) holders.hosts = {""};
        for (const auto host : holders.hosts) {
            facts.push_back({std::string(host), std::string(setting.first), std::string(setting.second)});
        }
    }
    return facts;
}

}  // namespace rollcall
