#include "programs/fabric/rpc_client.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <thread>

#include "programs/fabric/rpc_server.hpp"

namespace rollcall::fabric {
namespace {

/// Responds to each request with its process's number and the request, until the request is `go`.
void follow(Watchdog& watchdog, RpcServer& server) {
    for (std::string request; request != "go";) {
        request = server.next_request([] {});
        server.respond(std::to_string(watchdog.channel().process()) + request);
    }
}

TEST(RpcClient, ReachesTheProcessesBelowALostBranchOfTheTree) {
    constexpr int processes = 230;  // more than the client polls at once
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = rlim_t{12} * processes;
    if (setrlimit(RLIMIT_NOFILE, &descriptors) != 0) GTEST_SKIP() << "too few descriptors";
    std::vector<std::unique_ptr<Watchdog>> watchdogs;
    std::vector<RpcServer> servers;
    std::uint16_t port = 0;
    for (int process = 0; process < processes; ++process) {
        Watchdog& watchdog = *watchdogs.emplace_back(std::make_unique<Watchdog>(WatchdogOptions{
            .process = process, .processes = processes, .verdict_so_far = [] { return Verdict::pass; }}));
        const auto own = watchdog.channel().open(process, processes, {token_from("job"), {0}, true});
        if (process == 0) port = own.value_or(0);
        ASSERT_TRUE(process == 0 || watchdog.channel().join({"127.0.0.1"}, {port}, net::Seconds(30)));
        watchdog.set_coordinated(true);
        servers.emplace_back(watchdog);
    }
    for (const auto& watchdog : watchdogs) ASSERT_TRUE(watchdog->channel().wait_for_tree(net::Seconds(30)));
    watchdogs[1].reset();

    std::vector<std::jthread> followers;
    for (int process = 2; process < processes; ++process)
        followers.emplace_back([&, process] { follow(*watchdogs[process], servers[process]); });
    RpcClient client(*watchdogs[0], processes, 60);
    for (const std::string request : {"run", "go"}) {
        const auto responses = client.run({.requests = std::vector(processes, request),
                                           .starts_together = true,
                                           .handle = [](const std::string& own) { return "0" + own; },
                                           .idle = [] {}});
        for (int process = 0; process < processes; ++process)
            EXPECT_EQ(responses[process].value_or("lost"), process == 1 ? "lost" : std::to_string(process) + request);
    }
    followers.clear();
    while (!watchdogs.empty()) watchdogs.pop_back();  // the others would miss process 0
}

}  // namespace
}  // namespace rollcall::fabric
