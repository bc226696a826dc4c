#include "programs/replay/period_tally.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "plans.hpp"

namespace rollcall::replay {
namespace {

CallTime timed(int call, int rank, float start_us, float end_us) {
    return {call, rank, start_us, end_us, end_us - start_us};
}

const ReplayRow& row_of(const std::vector<ReplayRow>& rows, const std::string& group, const std::string& members) {
    return rows.at(
        std::ranges::find_if(rows, [&](const ReplayRow& row) { return row.group == group && row.members == members; }) -
        rows.begin());
}

TEST(OwnTime, LeavesOutTheWaitForALateMember) {
    EXPECT_NEAR(own_time_us(std::vector{timed(0, 0, 0, 1100), timed(0, 1, 1000, 1100)}), 100, 0.01);
}

TEST(OwnTime, ShowsOneMemberThatEndsLate) {
    EXPECT_NEAR(own_time_us(std::vector{timed(0, 0, 0, 100), timed(0, 1, 0, 900)}), 900, 1);
}

TEST(OwnTime, IsNeverTooLongHoweverTheRanksLeaveTheBarrier) {
    std::mt19937 random(1);
    std::uniform_real_distribution<float> some_us(0, 500);
    for (int trial = 0; trial < 1000; ++trial) {
        // On a common clock, the barrier is complete at 0, the last member starts at 2000, and the call takes 100.
        std::vector<CallTime> members;
        for (int rank = 0; rank < 4; ++rank) {
            const float entry_us = -some_us(random);
            const float exit_us = some_us(random);
            const float start_us = rank == 0 ? 2000 : 2000 - 3 * some_us(random);
            members.push_back({0, rank, start_us - entry_us, 2100 - exit_us, 2100 - start_us});
        }
        ASSERT_NEAR(own_time_us(members), 100, 0.01);
    }
}

TEST(PeriodTally, ASlowGroupDoesNotLengthenTheGroupsThatWaitForIt) {
    const workload::WorkloadPlan plan = plan_of(allreduce_in("tp") + allreduce_in("dp"));
    PartResult result{.time_us = 1100, .wrong_counts = {{.kind = 1, .rank = 3, .elements = 7}}};
    for (int rank = 0; rank < 4; ++rank) {
        const float between_us = rank < 2 ? 100 : 1000;
        result.times.push_back(timed(0, rank, 0, between_us));
        result.times.push_back(timed(1, rank, between_us, 1100));
    }
    PeriodTally tally(plan);
    tally.add_wrong_data({result});
    tally.add_times({result});
    tally.end_step();
    const std::vector<ReplayRow> rows = tally.take_rows(0);

    ASSERT_EQ(rows.size(), 7);
    EXPECT_EQ(rows[0].time_us, 1100);
    EXPECT_EQ(row_of(rows, "tp", "0-1").time_us, 100);
    EXPECT_EQ(row_of(rows, "tp", "2-3").time_us, 1000);
    EXPECT_EQ(row_of(rows, "dp", "0,2").time_us, 100);
    EXPECT_EQ(row_of(rows, "dp", "1,3").time_us, 100);
    EXPECT_EQ(row_of(rows, "tp", "").share_percent, 50);
    EXPECT_EQ(row_of(rows, "dp", "0,2").wrong, 0);
    EXPECT_EQ(row_of(rows, "dp", "1,3").wrong, 7);
    EXPECT_EQ(rows[0].wrong, 7);
}

TEST(PeriodTally, ALongPeriodKeepsItsQuartilesAndItsSlowestStep) {
    const workload::WorkloadPlan plan = plan_of(allreduce_in("world"));
    PeriodTally tally(plan);
    const auto add_step = [&](float time_us) {
        tally.add_times({{.time_us = time_us, .times = {timed(0, 0, 0, time_us)}}});
        tally.end_step();
    };
    for (int step = 0; step < 10'000; ++step) add_step(step == 777 ? 1e6F : static_cast<float>(step));
    const ReplayRow first = tally.take_rows(0).front();
    add_step(5);
    const ReplayRow second = tally.take_rows(1).front();

    EXPECT_EQ(first.steps, 10'000);
    EXPECT_NEAR(first.time_low_us, 2500, 100);
    EXPECT_NEAR(first.time_us, 5000, 100);
    EXPECT_NEAR(first.time_high_us, 7500, 100);
    EXPECT_EQ(first.time_max_us, 1e6);
    EXPECT_EQ(second.steps, 1);
    EXPECT_EQ(second.time_max_us, 5);
}

TEST(CallsToTime, ASampleHasEveryKindInEveryStepAndReachesEveryCall) {
    const workload::WorkloadPlan plan = plan_of(allreduce_in("tp", ", repeat: 9") + allreduce_in("dp"));
    EXPECT_THAT(calls_to_time(plan, 1), ::testing::Each(true));

    std::vector<int> times_chosen(9);
    for (int step = 0; step < 3; ++step) {
        const std::vector<bool> chosen = calls_to_time(plan, step, 30);
        EXPECT_TRUE(chosen.back());
        for (int call = 0; call < 9; ++call) times_chosen[call] += chosen[call] ? 1 : 0;
    }
    EXPECT_THAT(times_chosen, ::testing::Each(1));
}

}  // namespace
}  // namespace rollcall::replay
