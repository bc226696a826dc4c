#include <gmock/gmock.h>

#include "core/errors.hpp"
#include "programs/commgroups/group_checks.hpp"

namespace rollcall::commgroups {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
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
                ThrowsMessage<UsageError>(HasSubstr("'pp' is not a dimension of --layout tp=2")));
    std::string many = "tp=2";
    for (std::size_t i = 0; i < ParallelLayout::max_names; ++i) many += ",d" + std::to_string(i) + "=1";
    EXPECT_THROW(layout_for(2, many), UsageError);
}

class GroupMembers : public ::testing::Test {
protected:
    static constexpr std::uint64_t seed = ~std::uint64_t{0};

    /// The findings of rank 4, whose group is ranks 4 and 5.
    std::vector<Finding> findings_on_receiving(const std::vector<std::uint64_t>& tags) const {
        const auto membership = check_members(4, tp, tags, seed);
        return judge_members(tp, membership ? std::vector{*membership} : std::vector<MembershipError>{});
    }
    static std::uint64_t tag(int rank) { return tag_of(rank, seed); }

    Partition tp = layout_for(8, "tp=2,dp=4").partitions[1];
};

TEST_F(GroupMembers, MustBeTheGroupsRanksInOrder) {
    const auto error = [](const char* text) { return ElementsAre(is_finding(Verdict::error, -1, "", text)); };
    EXPECT_THAT(findings_on_receiving({tag(4), tag(5)}), IsEmpty());
    EXPECT_THAT(findings_on_receiving({tag(4), tag(3)}),
                error("ranks 4-5, but includes rank 3 on node0 and lacks rank 5 on node1"));
    EXPECT_THAT(findings_on_receiving({tag(4)}), error("but lacks rank 5"));
    EXPECT_THAT(findings_on_receiving({tag(5), tag(4)}), error("out of order, starting at member 0"));
}

TEST_F(GroupMembers, ACorruptTagIsNeverTakenForAnotherRank) {
    const auto corrupt =
        ElementsAre(is_finding(Verdict::corrupt, 4, "node1", "rank 4 on node1 received wrong data in communicator tp"));
    for (int bit = 0; bit < 64; ++bit)
        EXPECT_THAT(findings_on_receiving({tag(4), tag(5) ^ (std::uint64_t{1} << bit)}), corrupt) << bit;
    EXPECT_THAT(findings_on_receiving({tag(4), 0}), corrupt);
}

TEST_F(GroupMembers, TheErrorThatARankSendsStaysShortInALargeWorld) {
    const Partition world = layout_for(16'384, "tp=2,dp=auto").partitions[0];
    std::vector<std::uint64_t> tags(16'384);
    for (int rank = 0; rank < 16'384; ++rank) tags[rank] = tag(rank % 7 == 3 ? 0 : rank);
    const MembershipError membership = check_members(4, world, tags, seed).value();
    EXPECT_THAT(membership.fault, ::testing::StartsWith("lacks ranks 3,10,"));
    EXPECT_LT(membership.fault.size(), 400U);
}

TEST_F(GroupMembers, TheNumberOfFindingsIsLimitedAndTheMostSevereIsKept) {
    const Partition many = layout_for(64, "tp=2,dp=auto").partitions[1];
    std::vector<MembershipError> errors(64);
    for (int rank = 0; rank < 64; ++rank)
        errors[rank] = {rank, static_cast<std::uint64_t>(rank), rank < 63 ? "lacks one" : ""};
    const std::vector<Finding> findings = judge_members(many, errors);
    EXPECT_THAT(findings, SizeIs(17));
    EXPECT_EQ(verdict_of(findings), Verdict::corrupt);
}

TEST(CommunicatorCounts, BlamesOnlyTheRanksThatDiffer) {
    const std::vector<Rank> ranks = ranks_in_fours(8);
    std::vector<CommunicatorCount> per_rank(8, {3, true});
    EXPECT_THAT(judge_counts(per_rank, ranks, 3, true).findings, IsEmpty());
    EXPECT_THAT(judge_counts(per_rank, ranks, 4, false).findings,
                ElementsAre(is_finding(Verdict::error, -1, "", "every rank created 3")));
    per_rank[6].created = 4;
    EXPECT_THAT(judge_counts(per_rank, ranks, 3, false).findings,
                ElementsAre(is_finding(Verdict::error, 6, "node1", "created 4")));
    EXPECT_THAT(judge_counts(per_rank, ranks, {}, false).facts,
                Contains(Pair("count", "3 on ranks 0-5,7; 4 on rank 6")));
}

TEST(CommunicatorCounts, LazyMustBeSeenInTheLog) {
    const std::vector<Rank> ranks = ranks_in_fours(2);
    const std::vector<CommunicatorCount> mixed{{2, true}, {2, true, true}};
    EXPECT_THAT(judge_counts(mixed, ranks, {}, true).findings,
                ElementsAre(is_finding(Verdict::error, 1, "node0", "connected at creation")));
    EXPECT_THAT(judge_counts(mixed, ranks, {}, false).findings, IsEmpty());
    EXPECT_EQ(verdict_of(judge_counts({{2}, {2}}, ranks, 2, true).findings), Verdict::incomplete);
}

}  // namespace
}  // namespace rollcall::commgroups
