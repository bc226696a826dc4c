#include "login/check/plan.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

namespace rollcall::check {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

CheckPlan plan_for(double time_limit_s, const std::vector<std::size_t>& hosts) {
    return plan_check(time_limit_s, hosts);
}

double planned_s(const CheckPlan& plan) {
    double seconds = 0;
    for (const Stage& stage : plan.stages) seconds += stage.is_left_out ? 0 : stage.expected_s;
    return seconds;
}

std::string value_of_flag(const matrix::Case& each, const std::string& flag) {
    return each.flags.at(std::ranges::find(each.flags, flag) - each.flags.begin() + 1);
}

TEST(CheckPlan, TheDefaultLimitHoldsEveryStageForAnySizeOfCluster) {
    for (const std::size_t hosts : {1, 2, 5, 64, 1024, 16384}) {
        const CheckPlan plan = plan_for(default_time_limit_s, {hosts});
        EXPECT_THAT(plan.tests(),
                    ElementsAre("preflight", "burn", "fabric", "allreduce", "allgather", "reducescatter", "alltoall"));
        EXPECT_THAT(plan.left_out(), IsEmpty()) << hosts;
        EXPECT_EQ(plan.burn_s, 30) << hosts;
    }
}

TEST(CheckPlan, ASmallClusterUsesLittleOfTheDefaultLimit) {
    EXPECT_LT(planned_s(plan_for(default_time_limit_s, {5})), 180);
}

TEST(CheckPlan, EachDoublingOfTheHostsAddsNoMoreThanTheFirst) {
    const auto length_s = [](std::size_t hosts) { return planned_s(plan_for(86400, {hosts})); };
    const double first_s = length_s(2) - length_s(1);
    for (std::size_t hosts = 2; hosts < 1'000'000; hosts *= 2)
        EXPECT_LE(length_s(2 * hosts) - length_s(hosts), first_s + 1e-6) << hosts;
}

TEST(CheckPlan, WhatIsPlannedFitsAnyLimit) {
    for (int step = 0; step < 40; ++step) {
        const double limit_s = 0.5 * std::pow(1.4, step);
        for (const auto& hosts : std::vector<std::vector<std::size_t>>{{}, {1}, {1024}, {64, 8, 1}}) {
            const CheckPlan plan = plan_for(limit_s, hosts);
            EXPECT_GT(plan.stop_s, 0);
            EXPECT_LT(plan.stop_s, plan.end_s);
            EXPECT_LT(plan.end_s, limit_s);
            EXPECT_LE(planned_s(plan), plan.stop_s) << limit_s;
            EXPECT_TRUE(std::ranges::is_sorted(plan.stages, {}, &Stage::is_left_out));
        }
    }
}

TEST(CheckPlan, TheLoadIsShortenedBeforeAStageIsLeftOut) {
    const CheckPlan tight = plan_for(120, {4});
    EXPECT_THAT(tight.left_out(), IsEmpty());
    EXPECT_LE(tight.burn_s, 6);
    const CheckPlan too_short = plan_for(90, {4});
    EXPECT_EQ(too_short.burn_s, 2);
    EXPECT_THAT(too_short.left_out(), ElementsAre("allgather", "reducescatter", "alltoall"));
}

TEST(CheckPlan, ALongerLimitGivesALongerLoadAndKeepsTimeForRepeats) {
    const CheckPlan plan = plan_for(3600, {16});
    EXPECT_GT(plan.burn_s, 15 * 60);
    EXPECT_LT(planned_s(plan) + plan.burn_s, plan.stop_s);
}

TEST(CheckPlan, ALoadThatStartsLateIsShortened) {
    const CheckPlan plan = plan_for(default_time_limit_s, {1});
    EXPECT_EQ(value_of_flag(case_of_stage(plan, burn_stage, true, 10), "--duration"), "30s");
    EXPECT_EQ(value_of_flag(case_of_stage(plan, burn_stage, true, plan.stop_s - 20), "--duration"), "10s");
}

TEST(CheckPlan, TheTimeoutFollowsTheLimitButNeverCallsASlowStartAHang) {
    EXPECT_EQ(value_of_flag(matrix_of(plan_for(default_time_limit_s, {1})).preflight, "--timeout"), "30");
    EXPECT_GT(4 * plan_for(5, {1}).timeout_s, 55);
    EXPECT_EQ(plan_for(86400, {1}).timeout_s, 120);
}

}  // namespace
}  // namespace rollcall::check
