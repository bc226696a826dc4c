#include <gmock/gmock.h>

#include <thread>

#include "made_up_job.hpp"

namespace rollcall::job_logs {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(StoppedRank, IsTheHeadOfAChainAcrossGroups) {
    TwoByTwo job;
    job.stop_rank_2();
    const HangAnalysis analysis = job.analyse({.hosts = {{2, "node02"}, {3, "node03"}}});
    ASSERT_EQ(blamed(analysis), (Blamed{{2, "call_not_made"}}));
    EXPECT_EQ(analysis.culprits[0].finding,
              "never made all_reduce #8 (1024 Float elements) of group 2 (tp, ranks 2-3)");
    EXPECT_EQ(analysis.culprits[0].host, "node02");
    EXPECT_THAT(analysis.culprits[0].waiting, ElementsAre(3));
    EXPECT_THAT(analysis.waiting_directly, ElementsAre(0, 3));
    EXPECT_THAT(analysis.waiting_indirectly, ElementsAre(1));
    EXPECT_THAT(analysis.suspect_hosts, ElementsAre("node02"));
}

TEST(StoppedRank, IsFoundInDumpsOfOnlyTheUnfinishedCalls) {
    TwoByTwo job;
    job.stop_rank_2();
    job.keep_only_unfinished();
    EXPECT_EQ(blamed(job.analyse()), (Blamed{{2, "call_not_made"}}));
}

TEST(StoppedRank, IsFoundInAGroupThatItHasNeverUsed) {
    MadeUpJob job(3);
    job.finish(job.world);
    job.enqueue(job.group("new", {0, 1, 2}), {0, 2});
    EXPECT_EQ(blamed(job.analyse()), (Blamed{{1, "call_not_made"}}));
}

TEST(StoppedRank, IsFoundWhenTheDumpsListNoMembers) {
    MadeUpJob job(4);
    job.finish(job.world);
    job.enqueue(job.world, {0, 1, 3});
    for (RankDump& dump : job.dumps) dump.groups[0].ranks.clear();
    EXPECT_EQ(blamed(job.analyse()), (Blamed{{2, "call_not_made"}}));
}

TEST(StoppedRank, IsFoundInAGlooGroupWhoseCallsStayScheduled) {
    MadeUpJob job(3);
    const CallShape barrier{"barrier", "gloo"};
    for (const int rank : {0, 1, 2}) job.add(rank, job.world, barrier, CallState::scheduled).is_retired = true;
    EXPECT_EQ(job.analyse().outcome, HangOutcome::no_hang);
    job.enqueue(job.world, {0, 1}, barrier);
    EXPECT_EQ(blamed(job.analyse()), (Blamed{{2, "call_not_made"}}));
}

TEST(StoppedRank, IsFoundAlongAPipelineOfBatches) {
    MadeUpJob job(3);
    const auto exchange = [&](int rank, int peer, CallState state) {
        job.batch(rank, job.world, {job.transfer("send", peer), job.transfer("recv", peer)}, state);
    };
    for (const auto& [rank, peer] : {std::pair{0, 1}, {1, 0}, {1, 2}, {2, 1}})
        exchange(rank, peer, CallState::completed);
    MadeUpJob healthy = job;
    healthy.keep_only_unfinished();
    EXPECT_EQ(healthy.analyse().outcome, HangOutcome::no_hang);

    exchange(1, 2, CallState::scheduled);
    exchange(0, 1, CallState::scheduled);
    EXPECT_EQ(blamed(job.analyse()), (Blamed{{2, "call_not_made"}}));
    job.keep_only_unfinished();
    const HangAnalysis analysis = job.analyse();
    EXPECT_EQ(blamed(analysis), (Blamed{{2, "call_not_made"}}));
    EXPECT_THAT(analysis.waiting_indirectly, ElementsAre(0));
}

TEST(StoppedRank, IsNotARankWhoseCallsEndedByAnAbort) {
    MadeUpJob job(4);
    job.finish(job.world);
    job.enqueue(job.world, {0, 1});
    DumpEntry& aborted = job.add(2, job.world, job.shape("all_reduce"), CallState::completed);
    aborted.completed_ns = aborted.created_ns + (aborted.timeout_ms + 50) * 1'000'000;
    EXPECT_EQ(blamed(job.analyse()), (Blamed{{3, "call_not_made"}}));
}

TEST(StoppedRank, IsNotMostOfTheJob) {
    MadeUpJob job(4);
    job.finish(job.world);
    job.enqueue(job.world, {0});
    const HangAnalysis analysis = job.analyse();
    EXPECT_EQ(analysis.outcome, HangOutcome::cannot_tell);
    EXPECT_THAT(analysis.finding, HasSubstr("ranks 1-3"));
}

TEST(FailedGpu, ShowsAsCallsThatOnlyItsPeersHaveFinished) {
    MadeUpJob job(3);
    for (int call = 0; call < 3; ++call) {
        job.finish(job.world, {0, 2});
        job.enqueue(job.world, {1});
    }
    job.enqueue(job.world, {0, 1, 2});
    EXPECT_EQ(blamed(job.analyse()), (Blamed{{1, "call_not_finished"}}));
}

TEST(FailedGpu, ShowsAsACallThatOnlyItHasNotStarted) {
    MadeUpJob job(3);
    for (const int rank : {0, 1}) job.add(rank, job.world, job.shape("all_reduce"), CallState::started);
    job.enqueue(job.world, {2});
    EXPECT_EQ(blamed(job.analyse()), (Blamed{{2, "call_not_started"}}));
}

TEST(FailedGpu, ShowsAsAHostThatStoppedLongBeforeItsPeers) {
    MadeUpJob job(3);
    job.enqueue(job.world, {0, 1, 2});
    job.enqueue(job.world, {0, 2});
    EXPECT_THAT(job.analyse().culprits, IsEmpty());
    for (int call = 0; call < 6; ++call) job.enqueue(job.world, {0, 2});
    EXPECT_EQ(blamed(job.analyse()), (Blamed{{1, "call_not_finished"}}));
}

TEST(FailedGpu, ShowsAsAHostThatStoppedAtATransferWhoseOtherEndWentOn) {
    MadeUpJob job(3);
    const int dp = job.group("dp", {0, 1});
    const int pp = job.group("pp", {1, 2});
    job.enqueue(dp, {0, 1});
    job.enqueue(job.world, {0});
    job.enqueue(pp, {1}, job.transfer("send", 1));
    job.enqueue(pp, {2}, job.transfer("recv", 0));
    EXPECT_THAT(job.analyse().culprits, IsEmpty());
    job.enqueue(job.world, {2});
    EXPECT_EQ(blamed(job.analyse()), (Blamed{{1, "call_not_finished"}}));
}

TEST(SameCall, BlamesNobodyAndSuspectsOnlyItsGroup) {
    TwoByTwo job;
    for (int call = 0; call < 2; ++call) {
        job.finish(job.tp01);
        job.enqueue(job.tp23, {2, 3});
    }
    job.enqueue(job.dp02, {0, 2}, job.gradients);
    job.enqueue(job.dp13, {1, 3}, job.gradients);
    const HangAnalysis analysis = job.analyse();
    EXPECT_EQ(analysis.outcome, HangOutcome::same_call);
    EXPECT_THAT(analysis.finding, HasSubstr("all_reduce #7"));
    EXPECT_THAT(analysis.suspects, ElementsAre(2, 3));
    EXPECT_THAT(analysis.waiting_indirectly, ElementsAre(0, 1));
}

TEST(SameCall, IsNotBlamedOnAHostWhoseFullQueueHoldsFewerCalls) {
    MadeUpJob job(3);
    for (int call = 0; call < 100; ++call) job.enqueue(job.world, {0, 1, 2});
    for (int call = 0; call < 10; ++call) job.enqueue(job.world, {0, 2});
    EXPECT_EQ(job.analyse().outcome, HangOutcome::same_call);
}

TEST(SameCall, IsNotBlamedOnTheOneRankOnWhichItHasNotEnded) {
    MadeUpJob job(3);
    job.finish(job.world, {0, 1});
    job.enqueue(job.world, {2});
    job.enqueue(job.world, {0, 1, 2});
    const HangAnalysis analysis = job.analyse();
    EXPECT_EQ(analysis.outcome, HangOutcome::same_call);
    EXPECT_THAT(analysis.finding, HasSubstr("has not ended on rank 2"));
}

TEST(TwoDumpsOfARank, TheLaterCountsWhicheverComesFirst) {
    TwoByTwo job;
    const RankDump earlier = job.dumps[3];
    job.stop_rank_2();
    for (const bool is_first : {true, false}) {
        MadeUpJob twice = job;
        twice.dumps.insert(is_first ? twice.dumps.begin() : twice.dumps.end(), earlier);
        const HangAnalysis analysis = twice.analyse();
        EXPECT_EQ(blamed(analysis), (Blamed{{2, "call_not_made"}}));
        EXPECT_EQ(analysis.dumps, 4);
    }
}

TEST(HangAnalyser, TakesDumpsFromSeveralThreads) {
    TwoByTwo job;
    job.stop_rank_2();
    HangAnalyser analyser;
    std::vector<std::thread> threads;
    threads.reserve(job.dumps.size());
    for (const RankDump& dump : job.dumps)
        threads.emplace_back([&] {
            for (int time = 0; time < 50; ++time) analyser.add(dump);
        });
    for (std::thread& thread : threads) thread.join();
    EXPECT_EQ(blamed(analyser.analyse()), (Blamed{{2, "call_not_made"}}));
}

}  // namespace
}  // namespace rollcall::job_logs
