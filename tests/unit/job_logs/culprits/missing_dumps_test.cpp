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
