#include <gmock/gmock.h>

#include "made_up_job.hpp"

namespace rollcall::job_logs {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(MissingDump, IsBlamedAtTheHeadOfTheChain) {
    TwoByTwo job;
    job.stop_rank_2();
    job.lose_dumps({2});
    EXPECT_EQ(blamed(job.analyse()), (Blamed{{2, "no_dump"}}));
}

TEST(MissingDump, IsNotBlamedWhenItsRankMayOnlyHaveWaited) {
    for (const int lost : {0, 1, 3}) {
        TwoByTwo job;
        job.stop_rank_2();
        job.lose_dumps({lost});
        EXPECT_EQ(blamed(job.analyse()), (Blamed{{2, "call_not_made"}})) << lost;
    }
}

TEST(MissingDump, IsNotBlamedWhenNobodyWaits) {
    TwoByTwo job;
    job.lose_dumps({1});
    const HangAnalysis analysis = job.analyse();
    EXPECT_EQ(analysis.outcome, HangOutcome::no_hang);
    EXPECT_THAT(analysis.ranks_without_dump, ElementsAre(1));
}

TEST(MissingDump, IsNotBlamedWhenHalfOfTheDumpsAreMissing) {
    TwoByTwo job;
    job.stop_rank_2();
    job.lose_dumps({2, 3});
    const HangAnalysis analysis = job.analyse();
    EXPECT_EQ(analysis.outcome, HangOutcome::cannot_tell);
    EXPECT_THAT(analysis.suspects, ElementsAre(2, 3));
}

TEST(MissingDump, IsNotBlamedWhenItWasUnreadableOrItsRankTimedOut) {
    TwoByTwo job;
    job.stop_rank_2();
    job.lose_dumps({2});
    EXPECT_EQ(job.analyse({.unreadable_dumps = {2}}).outcome, HangOutcome::cannot_tell);
    EXPECT_EQ(job.analyse({.watchdog_reports = {{.rank = 2, .number = 8}}}).outcome, HangOutcome::cannot_tell);
}

TEST(MissingDump, BesideAnotherCulpritIsBlamedWhenOnlyItsRankIsSilent) {
    MadeUpJob job(8);
    job.finish(job.world);
    job.enqueue(job.world, {0, 1, 3, 4, 6, 7});
    job.lose_dumps({5});
    const auto analyse = [&](const MadeUpJob::Ranks& reporting, const std::optional<std::set<int>>& files = {}) {
        LogEvidence evidence{.ranks_with_output = files};
        // Only the first reports a timeout, and the others the signal to dump.
        for (const int rank : reporting)
            evidence.watchdog_reports.push_back({.rank = rank, .number = rank == 0 ? 2 : -1});
        return blamed(job.analyse(evidence));
    };
    const Blamed stopped{{2, "call_not_made"}};
    const Blamed both{{2, "call_not_made"}, {5, "no_dump"}};
    EXPECT_EQ(analyse({}), stopped);
    EXPECT_EQ(analyse({0, 1, 2, 3, 4, 6, 7}), both);
    EXPECT_EQ(analyse({0, 1, 3, 4, 6, 7}, std::set{0, 1, 2, 3, 4, 5, 6, 7}), both);
    EXPECT_EQ(analyse({0, 1, 3, 4, 5, 6, 7}), stopped) << "only its dump is lost";
    EXPECT_EQ(analyse({0, 1, 3, 4, 6}), stopped) << "a waiting rank is silent too";
    EXPECT_EQ(analyse({0, 1, 3, 4, 6, 7}, std::set{0, 1, 2, 3, 4, 6, 7}), stopped) << "its output was not given";
    job.lose_dumps({4});
    EXPECT_EQ(analyse({0, 1, 3, 6, 7}), stopped) << "the files of a host were not given";
}

TEST(MissingDump, BesideAnotherCulpritIsBlamedWhenAPeerGotPastTheCall) {
    for (const bool has_peer_sent : {true, false}) {
        MadeUpJob job(6);
        const int dp = job.group("dp", {0, 1, 2});
        const std::vector pp{job.group("pp", {0, 3}), job.group("pp", {1, 4}), job.group("pp", {2, 5})};
        const auto send = [&](int rank) {
            job.finish(pp[rank], {rank}, job.transfer("send", 1));
            job.finish(pp[rank], {rank + 3}, job.transfer("recv", 0));
        };
        job.finish(dp);
        job.finish(job.group("dp", {3, 4, 5}));
        for (const int rank : {0, 1, 2}) send(rank);
        // Rank 0 has stopped, and rank 1 has died. Only rank 2 can show that the allreduce does not hold up the send.
        job.enqueue(dp, {2});
        if (has_peer_sent) send(2);
        for (const int rank : {0, 1}) job.enqueue(pp[rank], {rank + 3}, job.transfer("recv", 0));
        job.lose_dumps({1});
        Blamed expected{{0, "call_not_made"}};
        if (has_peer_sent) expected.emplace_back(1, "no_dump");
        EXPECT_EQ(blamed(job.analyse()), expected);
    }
}

TEST(MissingDump, OfAWholeHostBlamesItsRanksUnlessOneOfThemFailed) {
    MadeUpJob job(16);
    job.enqueue(job.world, {0, 1, 2, 3, 8, 9, 10, 11, 12, 13, 14, 15});
    job.lose_dumps({4, 5, 6, 7});
    EXPECT_THAT(job.analyse().suspects, ElementsAre(4, 5, 6, 7));
    EXPECT_EQ(job.analyse().outcome, HangOutcome::culprits);

    const HangAnalysis analysis = job.analyse({.failures = {{6, "", FailureKind::crash, "SIGSEGV"}}});
    ASSERT_EQ(blamed(analysis), (Blamed{{6, "no_dump"}}));
    EXPECT_THAT(analysis.culprits[0].likely_cause, HasSubstr("SIGSEGV"));
}

TEST(MissingDump, IsOneThatAnEarlierRunLeft) {
    TwoByTwo job;
    job.stop_rank_2();
    TwoByTwo earlier;
    for (int call = 0; call < 9; ++call) earlier.finish(earlier.tp23);
    job.dumps[2] = earlier.dumps[2];
    for (DumpEntry& entry : job.dumps[2].entries) entry.created_ns -= 86'400'000'000'000;
    const HangAnalysis analysis = job.analyse();
    EXPECT_EQ(blamed(analysis), (Blamed{{2, "no_dump"}}));
    EXPECT_THAT(analysis.notes, ElementsAre(HasSubstr("another run")));
}

}  // namespace
}  // namespace rollcall::job_logs
