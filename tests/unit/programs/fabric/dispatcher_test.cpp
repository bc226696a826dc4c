#include "programs/fabric/dispatcher.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <thread>

#include "programs/fabric/in_tray.hpp"

namespace rollcall {
namespace {

/// Answers each order with its process's number and the order, until it is told to go.
void follow(Watchdog& watchdog, InTray& tray) {
    for (std::string order; order != "go";) {
        order = tray.take([] {});
        tray.answer(std::to_string(watchdog.channel().process()) + order);
    }
}

TEST(Dispatcher, ReachesThoseBehindALostBranchOfTheTree) {
    constexpr int processes = 230;  // more than it asks at once
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = rlim_t{12} * processes;
    if (setrlimit(RLIMIT_NOFILE, &descriptors) != 0) GTEST_SKIP() << "too few descriptors";
    std::vector<std::unique_ptr<Watchdog>> watchdogs;
    std::vector<InTray> trays;
    std::uint16_t port = 0;
    for (int process = 0; process < processes; ++process) {
        Watchdog& watchdog = *watchdogs.emplace_back(std::make_unique<Watchdog>(WatchdogOptions{
            .process = process, .processes = processes, .verdict_so_far = [] { return Verdict::pass; }}));
        const auto own = watchdog.channel().open(process, processes, {token_from("job"), {0}, true});
        if (process == 0) port = own.value_or(0);
        ASSERT_TRUE(process == 0 || watchdog.channel().join({"127.0.0.1"}, {port}, net::Seconds(30)));
        watchdog.set_coordinated(true);
        trays.emplace_back(watchdog);
    }
    for (const auto& watchdog : watchdogs) ASSERT_TRUE(watchdog->channel().wait_for_tree(net::Seconds(30)));
    watchdogs[1].reset();

    std::vector<std::jthread> followers;
    for (int process = 2; process < processes; ++process)
        followers.emplace_back([&, process] { follow(*watchdogs[process], trays[process]); });
    Dispatcher dispatcher(*watchdogs[0], processes, 60);
    for (const std::string order : {"run", "go"}) {
        const auto answers = dispatcher.run({.orders = std::vector(processes, order),
                                             .starts_together = true,
                                             .carry_out = [](const std::string& own) { return "0" + own; },
                                             .idle = [] {}});
        for (int process = 0; process < processes; ++process)
            EXPECT_EQ(answers[process].value_or("lost"), process == 1 ? "lost" : std::to_string(process) + order);
    }
    followers.clear();
    while (!watchdogs.empty()) watchdogs.pop_back();  // the others would miss process 0
}

}  // namespace
}  // namespace rollcall
