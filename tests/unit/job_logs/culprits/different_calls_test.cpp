#include <gmock/gmock.h>

#include "made_up_job.hpp"

namespace rollcall::job_logs {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(DifferentCall, IsThatOfTheMinorityAndSuspectsNoHardware) {
    for (const CallShape& own : {MadeUpJob::shape("broadcast"), MadeUpJob::shape("all_reduce", 512),
                                 MadeUpJob::shape("all_reduce", 1024, "Half")}) {
        MadeUpJob job(3);
        job.enqueue(job.world, {0}, own);
        job.enqueue(job.world, {1, 2});
        const HangAnalysis analysis = job.analyse();
        ASSERT_EQ(blamed(analysis), (Blamed{{0, "different_call"}}));
        EXPECT_THAT(analysis.culprits[0].finding,
                    HasSubstr("called " + own.name + " #1 (" + std::to_string(own.input_count)));
        EXPECT_THAT(analysis.culprits[0].finding, HasSubstr("the others called all_reduce #1 (1024 Float elements)"));
        EXPECT_THAT(analysis.suspects, IsEmpty());
    }
}

TEST(DifferentCall, IsFoundWhenItHasEndedOnItsRank) {
    MadeUpJob job(3);
    job.finish(job.world, {1}, job.shape("all_reduce", 4));
    job.enqueue(job.world, {0, 2});
    job.enqueue(job.world, {0, 1, 2});
    EXPECT_EQ(blamed(job.analyse()), (Blamed{{1, "different_call"}}));
}

TEST(DifferentCall, InAGroupOfTwoIsToldByTheLikeGroups) {
    for (const int culprit : {2, 3}) {
        TwoByTwo job;
        job.finish(job.tp01, job.shape("all_reduce", 7));
        job.enqueue(job.tp23, {culprit});
        job.enqueue(job.tp23, {5 - culprit}, job.shape("all_reduce", 7));
        EXPECT_EQ(blamed(job.analyse()), (Blamed{{culprit, "different_call"}}));
    }
}

TEST(DifferentCall, InAJobOfTwoIsToldByTheEarlierSteps) {
    for (const int culprit : {0, 1}) {
        MadeUpJob job(2);
        for (int call = 0; call < 11; ++call) job.finish(job.world, job.shape("all_reduce", call % 4 == 3 ? 1 : 1024));
        job.enqueue(job.world, {culprit});
        job.enqueue(job.world, {1 - culprit}, job.shape("all_reduce", 1));
        EXPECT_EQ(blamed(job.analyse()), (Blamed{{culprit, "different_call"}}));
    }
}

TEST(DifferentCall, WithoutOtherEvidenceBlamesNeitherOfTwo) {
    MadeUpJob job(2);
    job.enqueue(job.world, {0});
    job.enqueue(job.world, {1}, job.shape("all_reduce", 1));
    const HangAnalysis analysis = job.analyse();
    EXPECT_EQ(analysis.outcome, HangOutcome::cannot_tell);
    EXPECT_THAT(analysis.finding, HasSubstr("different calls"));
}

TEST(DifferentCall, InAJobOfTwoIsToldByTheSizeOfTheNextCall) {
    for (const int culprit : {0, 1}) {
        MadeUpJob job(2);
        job.enqueue(job.world, {culprit}, job.shape("_reduce_scatter_base", 1000));
        job.enqueue(job.world, {1 - culprit}, job.shape("_reduce_scatter_base", 1024));
        job.enqueue(job.world, {0, 1}, job.shape("_all_gather_base", 1024));
        EXPECT_EQ(blamed(job.analyse()), (Blamed{{culprit, "different_call"}}));
    }
}

TEST(DifferentCall, IsNotASizeThatMayDiffer) {
    for (const char* name : {"all_to_all", "gather", "scatter"}) {
        MadeUpJob job(3);
        job.enqueue(job.world, {0}, job.shape(name, 3));
        job.enqueue(job.world, {1, 2}, job.shape(name));
        EXPECT_EQ(job.analyse().outcome, HangOutcome::same_call) << name;
    }
}

TEST(DifferentCall, IsASendOfASizeThatTheJobNeverUsed) {
    MadeUpJob job(2);
    job.finish(job.world, {0}, job.transfer("send", 1));
    job.finish(job.world, {1}, job.transfer("recv", 0));
    job.enqueue(job.world, {0}, job.transfer("send", 1, 99));
    job.enqueue(job.world, {1}, job.transfer("recv", 0));
    EXPECT_EQ(blamed(job.analyse()), (Blamed{{0, "different_call"}}));
}

TEST(DifferentOrder, BlamesTheRankThatSwappedTwoCalls) {
    TwoByTwo job;
    for (const int group : {job.tp01, job.tp23, job.tp01}) job.finish(group);
    job.enqueue(job.world, {2}, job.shape("barrier"));
    job.enqueue(job.tp23, {2, 3});
    job.enqueue(job.world, {0, 1, 3}, job.shape("barrier"));
    EXPECT_EQ(blamed(job.analyse()), (Blamed{{2, "different_call"}}));
}

}  // namespace
}  // namespace rollcall::job_logs
