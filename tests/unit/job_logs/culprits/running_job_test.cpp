#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "made_up_job.hpp"
#include "simulator/hang_simulator.hpp"
#include "support/blamed_ranks.hpp"

namespace rollcall::job_logs {
namespace {

/// The dump that a rank of a finished job would have written at `time_ns`. Its watchdog has seen what ended `lag_ns`
/// before.
RankDump dump_at(RankDump dump, std::int64_t time_ns, std::int64_t lag_ns) {
    std::erase_if(dump.entries, [&](const DumpEntry& entry) { return entry.created_ns > time_ns; });
    for (DumpGroup& group : dump.groups) group.last_enqueued = group.last_started = group.last_completed = -1;
    for (DumpEntry& entry : dump.entries) {
        if (entry.started_ns > time_ns) entry.started_ns = -1;
        if (entry.completed_ns > time_ns) {
            entry.completed_ns = -1;
            entry.state = entry.started_ns > 0 ? CallState::started : CallState::scheduled;
        }
        entry.is_retired = entry.completed_ns > 0 && entry.completed_ns <= time_ns - lag_ns;
    }
    return dump;
}

TEST(RunningJob, HasNoCulpritWheneverItsRanksAreDumped) {
    std::mt19937_64 random(1);
    int with_calls_in_flight = 0;
    const auto analyse_midway = [&](std::vector<RankDump> dumps, const LogEvidence& output) {
        const auto& entries = dumps.front().entries;
        if (std::ranges::none_of(entries, &DumpEntry::is_retired) || entries.front().record_id > 0)
            return std::vector<int>{};
        const std::int64_t time_ns = entries[entries.size() / 4 + random() % (entries.size() / 2)].created_ns;
        const std::int64_t skew_ns = 1 + static_cast<std::int64_t>(random() % 3) * 2'000'000;
        // A simulated call takes about 1 ms. PyTorch's watchdog looks every 100 ms, which makes the job easier to tell.
        const std::int64_t lag_ns = 2'000'000;
        for (RankDump& dump : dumps)
            dump = dump_at(dump, time_ns + static_cast<std::int64_t>(random() % skew_ns), lag_ns);
        with_calls_in_flight += static_cast<int>(!dumps.front().entries.back().is_retired);
        return blamed_ranks(dumps, output);
    };
    const auto trials =
        simulation::run_hang_trials(simulation::HangFault::none, simulation::JobFiles::dumps, 200, 1, analyse_midway);
    EXPECT_THAT(trials.failed_seeds, ::testing::IsEmpty());
    EXPECT_GT(with_calls_in_flight, 50);
}

TEST(RunningJob, ShowsInACallThatTheWatchdogHasNotYetSeenFinish) {
    TwoByTwo job;
    job.stop_rank_2();
    job.dumps[0].entries[10].is_retired = false;
    EXPECT_EQ(job.analyse().outcome, HangOutcome::no_hang);
    EXPECT_EQ(blamed(job.analyse({.watchdog_reports = {{.rank = 0, .number = 4}}})), (Blamed{{2, "call_not_made"}}));
}

TEST(RunningJob, ShowsInAStatusThatIsBehindTheUnfinishedCalls) {
    TwoByTwo job;
    job.stop_rank_2();
    job.keep_only_unfinished();
    --job.dumps[3].groups[0].last_completed;
    EXPECT_EQ(job.analyse().outcome, HangOutcome::no_hang);
}

TEST(RunningJob, ShowsInACallThatHasAllOfItsRanks) {
    TwoByTwo job;
    job.enqueue(job.tp01, {0, 1});
    job.enqueue(job.tp23, {3});
    const HangAnalysis analysis = job.analyse();
    EXPECT_EQ(analysis.outcome, HangOutcome::cannot_tell);
    EXPECT_THAT(analysis.suspects, ::testing::IsEmpty());
}

TEST(RunningJob, ShowsInADumpThatIsOlderThanTheOthers) {
    MadeUpJob job(3);
    job.finish(job.world);
    job.finish(job.world, {0, 1});
    job.enqueue(job.world, {0, 1});
    EXPECT_EQ(job.analyse().outcome, HangOutcome::no_hang);
}

TEST(HangAnalyser, TakesDumpsThatMakeNoSense) {
    std::mt19937_64 random(2);
    const auto up_to = [&](int last) { return static_cast<int>(random() % (last + 2)) - 1; };
    const std::vector<std::string> names{"all_reduce", "broadcast", "send", "recv", "coalesced"};
    for (int trial = 0; trial < 3000; ++trial) {
        std::vector<RankDump> dumps(random() % 6);
        for (RankDump& dump : dumps) {
            dump.rank = up_to(4);
            for (int group = up_to(2); group >= 0; --group) {
                std::vector<int> members{0, 1, 2, 3, 4};
                members.resize(random() % 4 == 0 ? random() % 6 : 5 - group);
                dump.groups.push_back(
                    {std::to_string(group), group == 0 ? "default_pg" : "", members, up_to(4), -1, up_to(4)});
            }
            for (const std::string& name : names)
                dump.shapes.push_back({name, "nccl", name.size() == 4 ? up_to(5) : -1, up_to(1)});
            for (int entry = up_to(6); entry >= 0; --entry)
                dump.entries.push_back({static_cast<std::uint32_t>(random() % 3),
                                        static_cast<std::uint32_t>(random() % 6), random() % 2 == 0 ? -1 : up_to(6),
                                        up_to(3), up_to(3), -1, random() % 8 == 0, random() % 2 == 0,
                                        static_cast<CallState>(random() % 3)});
        }
        const std::vector<int> ranks = blamed_ranks(dumps, {});
        ASSERT_TRUE(std::ranges::is_sorted(ranks));
        ASSERT_TRUE(std::ranges::all_of(ranks, [](int rank) { return rank >= 0 && rank <= 4; }));
    }
}

}  // namespace
}  // namespace rollcall::job_logs
