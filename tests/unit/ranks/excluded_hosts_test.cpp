#include "ranks/excluded_hosts.hpp"

#include <gmock/gmock.h>

namespace rollcall {
namespace {

/// Two processes and two GPUs on each host.
std::vector<ProcessInfo> two_processes_on_each(const std::vector<std::string>& hosts) {
    std::vector<ProcessInfo> processes;
    for (const std::string& host : hosts)
        processes.insert(processes.end(), 2, {.host = host, .gpus = {{0, host + "0"}, {1, host + "1"}}});
    return processes;
}

TEST(ExcludedHosts, HostsWithABrokenDriverOrAMissingGpuAreLeftOut) {
    std::vector<ProcessInfo> processes = two_processes_on_each({"a", "b", "c", "d", "e"});
    processes[1].gpu_problem = "no driver";
    processes[4].gpus.pop_back();
    processes[5].gpus.pop_back();
    const auto [assignment, excluded] = assign_to_working_hosts(processes, {});
    std::vector<int> numbers;
    numbers.reserve(assignment.ranks.size());
    for (const Rank& rank : assignment.ranks) numbers.push_back(rank.process);
    EXPECT_THAT(numbers, ::testing::ElementsAre(2, 3, 6, 7, 8, 9));
    EXPECT_THAT(excluded.broken_hosts, ::testing::ElementsAre("a", "c"));
    EXPECT_EQ(excluded.findings.size(), 2);
}

TEST(ExcludedHosts, AProblemOnMostHostsMarksNoneOfThemAsBroken) {
    std::vector<ProcessInfo> processes = two_processes_on_each({"a", "b", "c"});
    processes[2].gpu_problem = processes[4].gpu_problem = "no libnccl";
    const auto [assignment, excluded] = assign_to_working_hosts(processes, {});
    EXPECT_EQ(assignment.ranks.size(), 2);
    EXPECT_EQ(excluded.findings.size(), 1);
    EXPECT_TRUE(excluded.broken_hosts.empty());

    processes[0].gpu_problem = "no libnccl";
    EXPECT_TRUE(assign_to_working_hosts(processes, {}).first.ranks.empty());
}

}  // namespace
}  // namespace rollcall
