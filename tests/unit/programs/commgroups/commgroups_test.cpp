#include <gmock/gmock.h>

#include "programs/commgroups/group_checks.hpp"
#include "programs/groups/membership.hpp"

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

/// Four ranks on each host.
std::vector<Rank> ranks_in_fours(int count) {
    std::vector<Rank> ranks(count);
    for (int rank = 0; rank < count; ++rank) ranks[rank] = {rank, "node" + std::to_string(rank / 4)};
    return ranks;
}

LayoutPlan layout_for(int ranks, std::string_view dimensions) {
    return plan_layout({parse_dimensions(dimensions)}, ranks_in_fours(ranks));
}

auto is_finding(Verdict kind, int rank, const std::string& host, const std::string& text) {
    return AllOf(Field(&Finding::kind, kind), Field(&Finding::rank, rank), Field(&Finding::host, host),
                 Field(&Finding::text, HasSubstr(text)));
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
