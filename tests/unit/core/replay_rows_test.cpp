#include "core/replay_rows.hpp"

#include <gmock/gmock.h>

namespace rollcall {
namespace {

TEST(ReplayRows, MembersKeepTheirOrderAndAreNeverCut) {
    EXPECT_EQ(members_text({8, 9, 10, 3, 0, 1}), "8-10,3,0-1");
    std::vector<int> ranks;
    for (int rank = 0; rank < 4'096; ++rank) {
        if (rank % 8 == 3 || rank % 100 < 5) ranks.push_back(rank);
    }
    EXPECT_EQ(members_in(members_text(ranks), 4'096), ranks);
}

TEST(ReplayRows, AnyOtherTextHasNoMembers) {
    for (const char* text : {"", "-1", "3-2", "0-8", "1-2-3", "1,,2", "a", "0-7,0-7", "99999999999"})
        EXPECT_THAT(members_in(text, 8), ::testing::IsEmpty()) << text;
}

TEST(ReplayRows, PeriodsJoinToTheirMedianAndTheirSums) {
    std::vector<ReplayRow> rows;
    for (const double time_us : {30, 10, 20}) {
        for (const char* members : {"", "0-1"}) {
            rows.push_back({.call = "allreduce",
                            .members = members,
                            .steps = 4,
                            .time_us = time_us,
                            .time_max_us = 2 * time_us,
                            .busbw = 100 / time_us,
                            .wrong = 1});
        }
    }
    const ReplayRow all{.call = "allreduce", .steps = 12, .time_us = 20, .time_max_us = 60, .busbw = 5, .wrong = 3};
    EXPECT_THAT(join_periods(rows), ::testing::ElementsAre(all, ::testing::Field(&ReplayRow::members, "0-1")));
}

}  // namespace
}  // namespace rollcall
