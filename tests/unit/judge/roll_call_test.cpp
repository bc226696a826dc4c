#include "judge/roll_call.hpp"

#include <gmock/gmock.h>

namespace rollcall {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// A process with one rank on each of `hosts`, all overdue in the same call.
RollCall stalled(const std::vector<std::string>& hosts) {
    RollCall roll;
    for (const std::string& host : hosts) {
        const int process = static_cast<int>(roll.answers.size());
        roll.answers.push_back({Presence::present, host, {{7, "timing 8 B", 3, 20}, 130, 120}});
        roll.ranks.push_back({.rank = process, .host = host, .process = process});
    }
    return roll;
}

auto blames(Verdict kind, int rank, const std::string& host, const std::string& text) {
    return ElementsAre(FieldsAre(kind, rank, host, HasSubstr(text)));
}

TEST(RollCall, NamesOnlyWhoIsAbsentAndNotThoseWhoFailedWaiting) {
    RollCall roll = stalled({"a", "b", "c"});
    roll.answers[2].status.failure = "remote error";

    roll.answers[1].presence = Presence::gone;
    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::hung, 1, "b", "rank 1 on b is gone"));
    roll.answers[1].presence = Presence::silent;
    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::hung, 1, "b", "timing 8 B, iteration 3 of 20"));
}

TEST(RollCall, BothSidesOfACutLinkNameTheSameHost) {
    RollCall majority = stalled({"a", "b", "b", "c"});
    majority.answers[1].presence = majority.answers[2].presence = Presence::unreachable;
    RollCall minority = stalled({"a", "b", "b", "c"});
    minority.caller = 1;
    minority.answers[0].presence = minority.answers[3].presence = Presence::unreachable;

    EXPECT_THAT(judge_roll_call(majority), blames(Verdict::hung, -1, "b", "b cannot be reached, with ranks 1-2 on b"));
    EXPECT_THAT(judge_roll_call(minority), blames(Verdict::hung, -1, "b", "b is cut off"));
}

TEST(RollCall, ACutBetweenOnlyTwoHostsBlamesNeither) {
    RollCall roll = stalled({"a", "b"});
    roll.answers[1].presence = Presence::unreachable;

    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::hung, -1, "", "cannot be told"));
}

TEST(RollCall, NamesOneThatIsBehindButNotSeveralNorAllInOneCall) {
    RollCall roll = stalled({"a", "b", "c"});
    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::hung, -1, "", "all are inside the same call"));

    roll.answers[2].status.position.iteration = 2;
    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::hung, 2, "c", "rank 2 on c is behind"));

    roll.answers[1].status.position.iteration = 2;
    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::hung, -1, "", "may only be waiting"));
}

TEST(RollCall, AJobIsNotHungWhileAnyProcessHasTimeLeft) {
    RollCall roll = stalled({"a", "b"});
    roll.answers[1].status.allowed_s = 500;

    EXPECT_THAT(judge_roll_call(roll), IsEmpty());
}

TEST(RollCall, AFailureOutranksItsEchoesAndASignal) {
    RollCall roll = stalled({"a", "b", "c"});
    roll.answers[0].status.signal = 15;
    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::incomplete, -1, "", "signal 15"));

    roll.answers[1].status = {.failure = "a peer failed", .is_peer_failure = true};
    roll.answers[2].status = {.failure = "out of memory", .failed_rank = 2};
    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::error, 2, "c", "rank 2 on c: out of memory"));
}

TEST(RollCall, NamesAHostFromWhichNobodyCameOnlyIfTheNamesMatch) {
    EXPECT_THAT(
        judge_missing({2, 3}, {{"a.site", 2}}, {"a", "b"}, 5),
        FieldsAre(Verdict::hung, -1, "b", HasSubstr("processes 2-3 did not arrive within 5 s. None came from b.")));
    EXPECT_EQ(judge_missing({2}, {{"pod", 2}}, {"a", "b"}, 5).host, "");
}

/// Nobody is overdue.
RollCall coordinated(const std::vector<std::string>& hosts) {
    RollCall roll = stalled(hosts);
    for (Answer& answer : roll.answers) answer.status.idle_s = 0;
    return roll;
}

TEST(CoordinatedRollCall, LeavesTheLossOfOthersToTheLeadUnlessTheJobEndsAnyway) {
    RollCall roll = coordinated({"a", "b", "c"});
    roll.answers[1].presence = Presence::unreachable;
    EXPECT_THAT(judge_coordinated_roll_call(roll), IsEmpty());
    roll.answers[2].status.signal = 15;
    EXPECT_THAT(judge_coordinated_roll_call(roll), blames(Verdict::hung, 1, "b", "cannot be reached"));
}

TEST(CoordinatedRollCall, EndsTheJobWhenTheLeadIsStuckOrGone) {
    RollCall roll = coordinated({"a", "b", "c"});
    roll.answers[0].status.idle_s = 130;
    EXPECT_THAT(judge_coordinated_roll_call(roll), blames(Verdict::hung, 0, "a", "no progress"));
    roll.caller = 1;
    roll.answers[0].presence = Presence::gone;
    EXPECT_THAT(judge_coordinated_roll_call(roll), blames(Verdict::hung, 0, "a", "is gone"));
    EXPECT_FALSE(caller_lost_process_0(roll));
    roll.answers[2].presence = Presence::gone;
    EXPECT_TRUE(caller_lost_process_0(roll));
}

TEST(CoordinatedRollCall, ALeadThatReachesNobodyBlamesItselfWhoeverWasLostBefore) {
    RollCall roll = coordinated({"a", "b", "c", "d"});
    roll.answers[1].presence = roll.answers[2].presence = Presence::unreachable;
    roll.answers[3] = {};
    EXPECT_THAT(judge_coordinated_roll_call(roll), blames(Verdict::hung, 0, "a", "is cut off"));
}

}  // namespace
}  // namespace rollcall
