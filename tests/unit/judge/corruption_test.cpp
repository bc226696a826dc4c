#include "judge/corruption.hpp"

#include <gmock/gmock.h>

#include "core/fold_findings.hpp"
#include "support/finding_is.hpp"

namespace rollcall {
namespace {

using ::testing::_;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

const MismatchContext like_allreduce{true, true, {.iterations = 20}, "again"};
const MismatchContext like_reducescatter{true, false};
const MismatchContext like_alltoall{false, false};

Mismatch wrong_output(int rank, std::uint64_t actual, Damage damage = Damage::flipped, int sender = -1) {
    return {rank, 1, 6, 6, 1, {1, 12, 16, 0x3f800000, actual}, {}, {damage, 1}, sender, sender >= 0};
}

std::vector<Finding> judged(const std::vector<Mismatch>& mismatches, const MismatchContext& context, int count = 4,
                            int groups = 1) {
    std::vector<Rank> ranks(count);
    for (int rank = 0; rank < count; ++rank)
        ranks[rank] = {
            .rank = rank, .host = rank < 2 ? "node01" : "node02", .device = rank % 2, .group = rank % groups};
    return judge_mismatches({.bytes = 64, .dtype = "float", .op = "sum"}, mismatches, ranks, context);
}

auto blames(int rank, const std::string& text = "") { return FindingIs(Verdict::corrupt, rank, _, HasSubstr(text)); }

TEST(Corruption, NamesTheRankHostIterationOffsetBitsKindAndCommand) {
    EXPECT_THAT(
        judged({wrong_output(3, 0x3f800001)}, like_allreduce),
        ElementsAre(Finding{
            Verdict::corrupt,
            3,
            "node02",
            "rank 3 on node02 has 1 wrong element at 64 B (float sum, out of place), in iteration 7 of 20. The other "
            "ranks have the right data, so the fault is on this rank or its link. Drain node02, and check dmesg there "
            "for GPU (Xid) and NIC errors. The first wrong element is at byte offset 12 (element 3): expected "
            "0x3f800000, actual 0x3f800001. The data has 1 flipped bit. Repeat with: again",
            "",
            {},
            {Diagnosis::faulty_part, "wrong data in a collective", "look in dmesg, and run burn_test there", 1, 0,
             "wrong elements"}}));
}

TEST(Corruption, RanksThatAgreeOnAWrongValueAreNotBlamed) {
    EXPECT_THAT(
        judged({wrong_output(0, 2), wrong_output(1, 2), wrong_output(2, 2)}, like_allreduce),
        ElementsAre(AllOf(blames(-1, "ranks 0-2 on node01 and node02 have 3 wrong elements"),
                          blames(-1, "Either each of them has the same fault, or one rank or link damaged the data"))));
    EXPECT_THAT(judged({wrong_output(0, 2), wrong_output(1, 2)}, like_allreduce, 2),
                ElementsAre(blames(
                    -1, "so the reduction itself went wrong. This run cannot show on which rank. Run fabric_test")));
}

TEST(Corruption, TheHealthyOriginOfSharedDataIsNotNamed) {
    const MismatchContext like_allgather{false, true};
    Mismatch misplaced = wrong_output(3, 2, Damage::misplaced, 0);
    misplaced.diagnosis.source = 0;

    EXPECT_THAT(
        judged({misplaced}, like_allgather),
        ElementsAre(AllOf(blames(3, "of the sender's input"), Not(blames(3, "rank 0")), Not(blames(3, "node01")))));
}

TEST(Corruption, RanksWithExactlyTheSameFaultAreStoredSeparatelyAndShownAsOneFinding) {
    const auto overrun = [](int rank, std::uint64_t bytes) {
        return Mismatch{.rank = rank, .overrun = {bytes, "past the end of its output buffer"}};
    };
    const std::vector<Finding> stored = judged({overrun(0, 3), overrun(1, 5), overrun(3, 3)}, like_allreduce);

    EXPECT_THAT(stored,
                ElementsAre(FindingIs(Verdict::corrupt, 0, "node01", StartsWith("rank 0 on node01 has 3 bytes")),
                            FindingIs(Verdict::corrupt, 1, "node01", StartsWith("rank 1 on node01 has 5 bytes")),
                            FindingIs(Verdict::corrupt, 3, "node02", StartsWith("rank 3 on node02 has 3 bytes"))));
    EXPECT_THAT(fold_findings(stored),
                ElementsAre(blames(-1, "each of ranks 0,3 on node01 and node02 has 3 bytes written"),
                            blames(1, "rank 1 on node01 has 5 bytes written")));
}

TEST(Corruption, RanksThatMayHavePassedWrongDataToEachOtherAreNotBlamed) {
    EXPECT_THAT(judged({wrong_output(0, 2), wrong_output(1, 3)}, like_allreduce), ElementsAre(blames(-1), blames(-1)));

    // Rank 0's evidence is of an earlier iteration, but it may have agreed with rank 1 in the later one.
    Mismatch earlier = wrong_output(0, 2);
    earlier.first_call = 1;
    EXPECT_THAT(judged({earlier, wrong_output(1, 3)}, like_allreduce), ElementsAre(blames(0), blames(-1)));
}

TEST(Corruption, EachGroupIsJudgedSeparately) {
    EXPECT_THAT(judged({wrong_output(2, 2), wrong_output(3, 2)}, like_allreduce, 4, 2),
                ElementsAre(blames(2), blames(3)));
    EXPECT_THAT(
        judged({wrong_output(1, 2, Damage::stale, 1)}, like_alltoall, 4, 2),
        ElementsAre(blames(1, "sent by rank 3 on node02, whose input is intact. The sender or its link may also")));
}

TEST(Corruption, TheOnlyRankThatGetsAResultIsNotBlamedIfAContributorMayBeAtFault) {
    for (const Damage damage : {Damage::unrecognised, Damage::zeroed, Damage::flipped}) {
        EXPECT_THAT(judged({wrong_output(1, 2, damage)}, like_reducescatter),
                    ElementsAre(AllOf(
                        blames(-1, "rank 1 on node01 has"),
                        blames(-1, "This run cannot show which rank or link damaged the data. Run fabric_test"))));
    }
    EXPECT_THAT(judged({wrong_output(1, 2, Damage::never_written)}, like_reducescatter), ElementsAre(blames(1)));
}

TEST(Corruption, ASenderIsNamedFirstWhenAllItsReceiversHaveWrongDataOnlyFromIt) {
    std::vector mismatches{wrong_output(0, 2, Damage::zeroed, 2), wrong_output(1, 3, Damage::zeroed, 2)};
    EXPECT_THAT(judged(mismatches, like_alltoall), ElementsAre(blames(0), blames(1)));

    mismatches.push_back(wrong_output(3, 4, Damage::zeroed, 2));
    EXPECT_THAT(
        judged(mismatches, like_alltoall),
        ElementsAre(FindingIs(Verdict::corrupt, 2, "node02",
                              AllOf(StartsWith("rank 2 on node02 sent wrong data"),
                                    HasSubstr("In all, 3 ranks got 3 wrong elements"), Not(HasSubstr("node01"))))));
}

TEST(Corruption, AChangedInputExplainsOnlyWhatCameFromIt) {
    const Mismatch changed_input{2, 1, 6, 6, 1, {}, {1, 0, 4, 1, 3}};

    EXPECT_THAT(judged({wrong_output(0, 2, Damage::flipped, 2), wrong_output(1, 2, Damage::flipped, 3), changed_input},
                       like_alltoall),
                ElementsAre(blames(2, "As a result, 1 rank got wrong data"), blames(1)));
}

TEST(Corruption, AReceiverIsNotBlamedWhenItsSendersInputMayHaveChangedUnseen) {
    Mismatch sender = wrong_output(2, 5, Damage::flipped, 1);
    sender.first_call = 1;

    EXPECT_THAT(judged({sender, wrong_output(3, 2, Damage::flipped, 2)}, like_alltoall),
                ElementsAre(blames(2, "whose input is intact"), blames(-1, "sent by rank 2 on node02.")));
}

TEST(Corruption, ThousandsOfRanksFoldIntoAFewFindings) {
    std::vector<Mismatch> mismatches(4096);
    for (int rank = 0; rank < 4096; ++rank) mismatches[rank] = wrong_output(rank, rank);

    const auto findings = judged(mismatches, like_allreduce, 4096);

    ASSERT_EQ(findings.size(), 17U);
    EXPECT_THAT(findings.back(), blames(-1, "ranks 16-4095 on node02"));
}

}  // namespace
}  // namespace rollcall
