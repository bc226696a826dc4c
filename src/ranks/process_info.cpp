#include "ranks/process_info.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "core/diagnosis.hpp"
#include "core/host_names.hpp"
#include "core/text.hpp"

namespace rollcall {

std::vector<Host> hosts_of(const std::vector<ProcessInfo>& processes) {
    std::vector<Host> hosts;
    std::map<std::string_view, std::size_t> index_of;
    for (int process = 0; process < std::ssize(processes); ++process) {
        const auto [entry, is_new] = index_of.emplace(processes[process].host, hosts.size());
        if (is_new) hosts.push_back({processes[process].host, {}});
        hosts[entry->second].processes.push_back(process);
    }
    return hosts;
}

std::vector<Finding> findings_by_problem(const std::vector<ProcessInfo>& processes,
                                         const std::vector<std::string>& problems) {
    std::map<std::string_view, std::set<std::string>> hosts_with;
    for (std::size_t process = 0; process < processes.size(); ++process) {
        if (!problems[process].empty()) hosts_with[problems[process]].insert(processes[process].host);
    }
    std::vector<Finding> findings;
    findings.reserve(hosts_with.size());
    for (const auto& [problem, hosts] : hosts_with) {
        findings.push_back({.host = hosts.size() == 1 ? *hosts.begin() : "",
                            .text = fmt::format("{}: {}", name_hosts({hosts.begin(), hosts.end()}), problem),
                            .diagnosis = diagnose_failure(problem)});
    }
    return findings;
}

std::vector<Fact> facts_of(const std::vector<ProcessInfo>& processes) {
    struct Users {
        std::size_t processes = 0;
        std::set<std::string_view> hosts;
    };
    std::map<std::pair<std::string_view, std::string_view>, Users> users_of;
    for (const ProcessInfo& info : processes) {
        for (const auto& [key, value] : info.settings) {
            Users& users = users_of[{key, value}];
            ++users.processes;
            users.hosts.insert(info.host);
        }
    }
    std::vector<Fact> facts;
    for (auto& [setting, users] : users_of) {
        if (users.processes == processes.size()) users.hosts = {""};
        for (const auto host : users.hosts) {
            facts.push_back({std::string(host), std::string(setting.first), std::string(setting.second)});
        }
    }
    return facts;
}

}  // namespace rollcall
