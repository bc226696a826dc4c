#include "ranks/set_aside.hpp"

#include <gmock/gmock.h>

namespace rollcall {
namespace {

/// Two tasks and two GPUs on each host.
std::vector<Task> two_tasks_on_each(const std::vector<std::string>& hosts) {
    std::vector<Task> tasks;
    for (const std::string& host : hosts)
        tasks.insert(tasks.end(), 2, {.host = host, .gpus = {{0, host + "0"}, {1, host + "1"}}});
    return tasks;
}

TEST(SetAside, TheOthersGetRanksBesideABrokenDriverAndAMissingGpu) {
    std::vector<Task> tasks = two_tasks_on_each({"a", "b", "c", "d", "e"});
    tasks[1].gpu_problem = "no driver";
    tasks[4].gpus.pop_back();
    tasks[5].gpus.pop_back();
    const auto [deal, aside] = deal_to_working_hosts(tasks, {});
    std::vector<int> processes;
    processes.reserve(deal.ranks.size());
    for (const Rank& rank : deal.ranks) processes.push_back(rank.process);
    EXPECT_THAT(processes, ::testing::ElementsAre(2, 3, 6, 7, 8, 9));
    EXPECT_THAT(aside.broken_hosts, ::testing::ElementsAre("a", "c"));
    EXPECT_EQ(aside.findings.size(), 2);
}

TEST(SetAside, WhatMostHostsLackIsNoReasonToDrainThem) {
    std::vector<Task> tasks = two_tasks_on_each({"a", "b", "c"});
    tasks[2].gpu_problem = tasks[4].gpu_problem = "no libnccl";
    const auto [deal, aside] = deal_to_working_hosts(tasks, {});
    EXPECT_EQ(deal.ranks.size(), 2);
    EXPECT_EQ(aside.findings.size(), 1);
    EXPECT_TRUE(aside.broken_hosts.empty());

    tasks[0].gpu_problem = "no libnccl";
    EXPECT_TRUE(deal_to_working_hosts(tasks, {}).first.ranks.empty());
}

}  // namespace
}  // namespace rollcall
