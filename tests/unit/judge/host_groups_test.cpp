#include "judge/host_groups.hpp"

#include <gmock/gmock.h>

#include <random>

#include "judge/faults.hpp"

namespace rollcall {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::Field;
using ::testing::IsEmpty;
using ::testing::StartsWith;

/// Hosts of two GPUs.
class HostGroups : public ::testing::Test {
protected:
    void make_groups(int groups, int hosts_each) {
        record = {.run = {.test = "allreduce", .ranks = 2 * groups * hosts_each, .finished = utc_now()}};
        for (int rank = 0; rank < record.run.ranks; ++rank) {
            record.ranks.push_back({.rank = rank,
                                    .host = "n" + std::to_string(rank / 2),
                                    .device = rank % 2,
                                    .model = "new",
                                    .group = rank / 2 / hosts_each});
        }
    }

    /// One time for each group.
    void add_row(const std::vector<double>& times_us, bool in_place = false) {
        Row row{.bytes = 1 << 20, .dtype = "float", .op = "sum", .in_place = in_place};
        for (const double time_us : times_us)
            row.groups.push_back({static_cast<int>(row.groups.size()), 2, row.bytes, -1, time_us, 0, 1e5 / time_us});
        record.rows.push_back(row);
    }

    std::vector<GroupComparison> compared() const { return compare_host_groups(record.rows, record.ranks); }
    std::vector<Finding> findings() const { return slow_group_findings(compared(), true); }

    /// The first letter of each host's status, once the findings and facts are in the record.
    std::string statuses() {
        std::ranges::copy(findings(), std::back_inserter(record.findings));
        record.facts = slow_group_facts(record, compared());
        record.run.verdict = verdict_of(record.findings);
        std::string letters;
        for (const HostResult& result : host_results_of(record)) letters += result.status.front();
        return letters;
    }

    RunRecord record;
};

TEST(GroupTolerance, IsLargerInHostMemoryThanOnGpus) {
    EXPECT_DOUBLE_EQ(default_group_tolerance({Rank{.device = 0}}), 0.15);
    EXPECT_DOUBLE_EQ(default_group_tolerance({Rank{.device = -1}}), 0.5);
}

TEST_F(HostGroups, ASlowGroupIsNamedByItsHostsAndBlamesNeither) {
    make_groups(3, 2);
    add_row({1000, 1250, 1000});

    EXPECT_THAT(findings(),
                ElementsAre(Field(&Finding::text,
                                  AllOf(StartsWith("group 1 (ranks 4-7 on n2 and n3) is 20% slower than the other"),
                                        EndsWith("is 80 GB/s, against 100.")))));
    EXPECT_EQ(statuses(), "gguugg");
    EXPECT_EQ(record.run.verdict, Verdict::slow);
    EXPECT_THAT(faults_of(record), IsEmpty());
}

TEST_F(HostGroups, AGroupOfOneHostIsBlamedOnlyIfMostOfItsPeersAreFast) {
    make_groups(3, 1);
    add_row({1000, 2000, 1000});
    EXPECT_EQ(slow_group_findings(compared(), false).at(0).host, "");
    EXPECT_EQ(statuses(), "gbg");

    make_groups(2, 1);
    add_row({1000, 2000});
    EXPECT_EQ(statuses(), "gu");

    make_groups(4, 1);
    add_row({2000, 3000, 1000, 2000});
    EXPECT_THAT(findings().at(0).text, StartsWith("group 1 "));
    EXPECT_EQ(statuses(), "uugu");
}

TEST_F(HostGroups, AGroupThatMissesItsLimitLeavesTheOthersCleared) {
    make_groups(2, 2);
    add_row({1000, 1100});
    record.run.min_busbw = 95;
    record.findings.push_back({Verdict::slow, -1, "", "in group 1, busbw is under the limit."});
    EXPECT_EQ(statuses(), "gguu");
}

TEST_F(HostGroups, GroupsOfOtherModelsOrSizesAreNotPeers) {
    make_groups(3, 2);
    add_row({1000, 1000, 3000});
    record.ranks[11].model = "old";
    EXPECT_THAT(findings(), IsEmpty());
    EXPECT_THAT(peerless_groups_note(compared()), StartsWith("the speed of group 2 (ranks 8-11 on n4 and n5) was not"));

    record.ranks.resize(10);
    EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(HostGroups, ARailIsComparedOnlyWithTheSameRailOfOtherHosts) {
    make_groups(2, 2);
    for (Rank& rank : record.ranks) rank.group = 2 * rank.group + rank.device;
    add_row({1000, 2000, 1000, 2000});
    EXPECT_THAT(findings(), IsEmpty());
    EXPECT_EQ(peerless_groups_note(compared()), "");
}

TEST_F(HostGroups, OneFastCycleClearsAGroupButOneSlowCycleOfItsPeerDoesNot) {
    make_groups(2, 2);
    add_row({1000, 2000});
    add_row({1000, 1000}, true);
    EXPECT_TRUE(compared()[1].is_ever_slow);
    EXPECT_FALSE(compared()[1].is_slow);

    make_groups(2, 2);
    add_row({1000, 2000});
    add_row({2000, 2000});
    add_row({1000, 2000});
    EXPECT_TRUE(compared()[1].is_slow);
    add_row({1000, 1050});
    EXPECT_FALSE(compared()[1].is_ever_slow);
}

TEST_F(HostGroups, AFewMicrosecondsOrPercentAreNotSlow) {
    make_groups(3, 2);
    add_row({10, 25, 10});
    EXPECT_THAT(findings(), IsEmpty());

    make_groups(3, 2);
    add_row({1000, 1150, 1000});
    EXPECT_THAT(findings(), IsEmpty());
    EXPECT_TRUE(compare_host_groups(record.rows, record.ranks, 0.1)[1].is_slow);
}

TEST_F(HostGroups, AmongManyNoisyGroupsOnlyTheSlowOneIsNamed) {
    make_groups(512, 2);
    std::mt19937 random(7);
    for (int row = 0; row < 10; ++row) {
        std::vector<double> times_us(512);
        for (double& time_us : times_us)
            time_us = 1000 + static_cast<double>(random() % 60) + (random() % 5 == 0 ? 1500 : 0);
        times_us[300] *= 1.25;
        add_row(times_us, row % 2 == 1);
    }
    EXPECT_THAT(findings(), ElementsAre(Field(&Finding::text, StartsWith("group 300 "))));
}

}  // namespace
}  // namespace rollcall
