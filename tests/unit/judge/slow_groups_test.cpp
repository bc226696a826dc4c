#include "judge/slow_groups.hpp"

#include <gmock/gmock.h>

namespace rollcall {
namespace {

/// Four groups of two ranks, each on a host of its own.
class SlowGroups : public ::testing::Test {
protected:
    SlowGroups() {
        for (int rank = 0; rank < 8; ++rank)
            ranks.push_back({.rank = rank, .host = "n" + std::to_string(rank / 2), .group = rank / 2});
    }

    /// As with `-a 0`, a group's own figures are its first rank's.
    static Row row_with(std::vector<double> rank_times_us, std::uint64_t bytes = 1 << 20) {
        Row row{.bytes = bytes, .dtype = "float", .op = "sum", .rank_times_us = std::move(rank_times_us)};
        for (std::size_t first = 0; first < row.rank_times_us.size(); first += 2) {
            const double time_us = row.rank_times_us[first];
            row.groups.push_back({static_cast<int>(first / 2), 2, bytes, -1, time_us, 0, 1000 / time_us});
        }
        return row;
    }

    std::vector<Rank> ranks;
    const Row even = row_with({100, 100, 104, 104, 97, 97, 130, 130});
    const Row uneven = row_with({100, 100, 100, 200, 100, 100, 100, 100});
};

TEST_F(SlowGroups, OneIsNamedWithItsHostsByItsSlowestRank) {
    EXPECT_THAT(
        slow_groups_note({uneven}, ranks),
        ::testing::AllOf(::testing::StartsWith("group 1 (ranks 2-3 on n1) is far slower than the other groups."),
                         ::testing::EndsWith("the busbw of group 1 is 5 GB/s, against 10.")));
}

TEST_F(SlowGroups, AMajorityIsNamedInOneNote) {
    EXPECT_THAT(slow_groups_note({row_with({400, 400, 100, 100, 500, 500, 400, 400})}, ranks),
                ::testing::AllOf(::testing::StartsWith("groups 0,2-3 (on n0, n2 and n3) are far slower"),
                                 ::testing::EndsWith("the busbw of group 2 is 2 GB/s, against 10.")));
}

TEST_F(SlowGroups, NoiseIsNotNoted) {
    EXPECT_EQ(slow_groups_note({even}, ranks), "");
    EXPECT_EQ(slow_groups_note({row_with({4, 4, 9, 9, 4, 4, 4, 4})}, ranks), "");
    EXPECT_EQ(slow_groups_note({even, uneven}, ranks), "");
    EXPECT_NE(slow_groups_note({uneven, even, uneven}, ranks), "");
    EXPECT_EQ(slow_groups_note({row_with(uneven.rank_times_us, 8), even}, ranks), "");
}

TEST_F(SlowGroups, AGroupAcrossHostsIsNotComparedWithGroupsWithinOneHost) {
    ranks[3].host = "n9";
    EXPECT_EQ(slow_groups_note({uneven}, ranks), "");

    ranks[1].host = "n8";
    EXPECT_THAT(slow_groups_note({uneven}, ranks), ::testing::StartsWith("group 1 (ranks 2-3 on n1 and n9) is"));
}

TEST_F(SlowGroups, RunsWithoutFiguresForGroupsGetNoNote) {
    EXPECT_EQ(slow_groups_note({}, ranks), "");
    EXPECT_EQ(slow_groups_note({Row{.bytes = 8}}, ranks), "");
}

}  // namespace
}  // namespace rollcall
