#include <gmock/gmock.h>

#include "core/errors.hpp"
#include "layout/parallel_layout.hpp"

namespace rollcall {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::ThrowsMessage;

/// Four ranks on each host.
std::vector<Rank> ranks_in_fours(int count) {
    std::vector<Rank> ranks(count);
    for (int rank = 0; rank < count; ++rank) ranks[rank] = {rank, "node" + std::to_string(rank / 4)};
    return ranks;
}

LayoutPlan layout_for(int ranks, std::string_view dimensions, const std::vector<std::string>& groups = {}) {
    ParallelLayout layout{parse_dimensions(dimensions)};
    for (const std::string& group : groups) layout.groups.push_back(parse_combined_group(group));
    validate_layout(layout);
    return plan_layout(layout, ranks_in_fours(ranks));
}

auto is_finding(Verdict kind, int rank, const std::string& host, const std::string& text) {
    return AllOf(Field(&Finding::kind, kind), Field(&Finding::rank, rank), Field(&Finding::host, host),
                 Field(&Finding::text, HasSubstr(text)));
}

std::vector<int> members_of(int rank, const Partition& partition) {
    std::vector<int> members;
    for (const Rank& other : partition.ranks) {
        if (other.group == partition.ranks[rank].group) members.push_back(other.rank);
    }
    return members;
}

TEST(ParallelLayout, TheFirstDimensionIsTheInnermost) {
    const LayoutPlan plan = layout_for(12, " tp = 2, pp=auto ,one=1,dp=2", {"outer=dp+tp", "none=one"});
    EXPECT_EQ(plan.layout, "tp=2,pp=3,one=1,dp=2");
    const auto named = [](const char* name, int members) {
        return AllOf(Field(&Partition::name, name), Field(&Partition::members, members));
    };
    ASSERT_THAT(plan.partitions,
                ElementsAre(named("world", 12), named("tp", 2), named("pp", 3), named("dp", 2), named("outer", 4)));
    EXPECT_THAT(members_of(9, plan.partitions[0]), SizeIs(12));
    EXPECT_THAT(members_of(9, plan.partitions[1]), ElementsAre(8, 9));
    EXPECT_THAT(members_of(9, plan.partitions[2]), ElementsAre(7, 9, 11));
    EXPECT_THAT(members_of(9, plan.partitions[3]), ElementsAre(3, 9));
    EXPECT_THAT(members_of(9, plan.partitions[4]), ElementsAre(2, 3, 8, 9));
    EXPECT_THAT(plan.notes, ElementsAre(HasSubstr("one and none")));
}

TEST(ParallelLayout, MustUseEveryRankOnce) {
    for (const auto& [layout, needs] : {std::pair{"tp=4", "needs 4 ranks"},
                                        {"tp=4,dp=4", "needs 16 ranks"},
                                        {"tp=1", "needs 1 rank,"},
                                        {"tp=3,dp=auto", "a multiple of 3 ranks"},
                                        {"tp=16,dp=auto", "a multiple of 16"},
                                        {"a=8,b=641,c=6700417", "needs 34359738376 ranks"}}) {
        const LayoutPlan plan = layout_for(8, layout);
        EXPECT_THAT(plan.findings, ElementsAre(is_finding(Verdict::error, -1, "", needs))) << layout;
        EXPECT_THAT(plan.partitions, IsEmpty());
    }
}

TEST(ParallelLayout, RefusesWhatItCannotRead) {
    for (const char* layout : {"", "tp", "tp=", "=2", "tp=2,", "tp=0", "tp=-2", "tp=2.0", "tp=2x", "tp=2=2",
                               "tp=99999999999", "t p=2", "2d=2", "a+b=2", "world=2", "tp=2,tp=1", "a=auto,b=auto"}) {
        EXPECT_THROW(layout_for(2, layout), UsageError) << layout;
    }
    for (const char* group : {"", "g", "g=", "=tp", "g=tp+", "g=tp+tp", "g=g", "tp=dp", "world=tp"}) {
        EXPECT_THROW(layout_for(2, "tp=2,dp=1", {group}), UsageError) << group;
    }
    EXPECT_THAT([] { layout_for(2, "tp=2", {"g=tp+pp"}); },
                ThrowsMessage<UsageError>(HasSubstr("'pp', which is not a dimension of the layout tp=2")));
    std::string many = "tp=2";
    for (std::size_t i = 0; i < ParallelLayout::max_names; ++i) many += ",d" + std::to_string(i) + "=1";
    EXPECT_THROW(layout_for(2, many), UsageError);
}

}  // namespace
}  // namespace rollcall
