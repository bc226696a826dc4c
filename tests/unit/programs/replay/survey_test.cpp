#include "programs/replay/survey.hpp"

#include <gmock/gmock.h>

#include "plans.hpp"

namespace rollcall::replay {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(ReplaySurvey, SlurmsAddressGivesTheSwitches) {
    const std::vector<Surroundings> all =
        surroundings_of(plan_of(allreduce_in("tp")), {{1, "", "top.leaf2.n1"}, {0, "", "n0"}, {2}, {3}});
    EXPECT_THAT(all[0].switches, IsEmpty());
    EXPECT_THAT(all[1].switches, ElementsAre("top", "leaf2"));
    EXPECT_THAT(all[2].switches, IsEmpty());
}

TEST(ReplaySurvey, AGpuOrHostThatHasLeftItsCliqueStillCountsInIt) {
    workload::WorkloadPlan plan = plan_of(allreduce_in("tp"));
    const auto cliques = [&](const std::string& hosts, const std::vector<RankSurvey>& surveys) {
        for (Rank& rank : plan.partitions.front().ranks) rank.host = hosts.substr(rank.rank, 1);
        std::string letters;
        for (const Surroundings& each : surroundings_of(plan, surveys)) letters += each.clique;
        return letters;
    };
    EXPECT_EQ(cliques("1112", {{0, "x"}, {1, "a"}, {2, "a"}, {3, "b"}}), "aaab");
    EXPECT_EQ(cliques("1234", {{0}, {1, "a"}, {2, "b"}, {3}}), "aabb");
    EXPECT_EQ(cliques("1234", {{0}, {1}, {2}, {3}}), "");
}

TEST(ReplaySurvey, OnlyTheRanksThatMakeAnOverlappingCallHaveIt) {
    const std::vector<Surroundings> all =
        surroundings_of(plan_of(allreduce_in("dp", ", overlap: true, only: {tp: 1}") + allreduce_in("tp")), {});
    EXPECT_THAT(all[0].overlapped_kinds, IsEmpty());
    EXPECT_THAT(all[1].overlapped_kinds, ElementsAre(0));
}

}  // namespace
}  // namespace rollcall::replay
