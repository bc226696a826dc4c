#include "judge/roll_call.hpp"

#include <gmock/gmock.h>

#include "core/fold_findings.hpp"
#include "support/finding_is.hpp"

namespace rollcall {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;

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
    return ElementsAre(FindingIs(kind, rank, host, HasSubstr(text)));
}

TEST(RollCall, BlamesTheMissingRankAndNotTheRanksThatFailedWaitingForIt) {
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

    EXPECT_THAT(judge_roll_call(majority), blames(Verdict::hung, -1, "b", "ranks 1-2 on b are unreachable"));
    EXPECT_THAT(judge_roll_call(minority), blames(Verdict::hung, -1, "b", "ranks 1-2 on b are cut off"));
}

TEST(RollCall, SeveralLostHostsHaveAFindingEachThatFoldIntoOne) {
    RollCall roll = stalled({"a", "b", "b", "c", "c"});
    for (int process = 1; process < 5; ++process) roll.answers[process].presence = Presence::gone;
    const std::vector<Finding> findings = judge_roll_call(roll);
    EXPECT_THAT(findings, ElementsAre(FindingIs(Verdict::hung, -1, "b", StartsWith("every process on b is gone")),
                                      FindingIs(Verdict::hung, -1, "c", StartsWith("every process on c is gone"))));
    EXPECT_THAT(fold_findings(findings), blames(Verdict::hung, -1, "", "every process on each of b and c is gone"));

    roll.answers[1].presence = roll.answers[3].presence = Presence::present;
    EXPECT_THAT(judge_roll_call(roll), SizeIs(2));
    EXPECT_THAT(fold_findings(judge_roll_call(roll)),
                blames(Verdict::hung, -1, "", "each of ranks 2,4 on b and c is gone"));
}

TEST(RollCall, AFindingSaysWhereTheLateRankIsAndWhereTheOthersAre) {
    RollCall roll = stalled({"a", "b"});
    roll.answers[0].status.position = {8, "waiting at the barrier before timing 16 B"};

    EXPECT_THAT(
        judge_roll_call(roll),
        ElementsAre(FindingIs(Verdict::hung, 1, "b",
                              "rank 1 on b is behind the other ranks, and made no progress for 130 s while timing 8 B, "
                              "iteration 3 of 20. Check the process with ps, and look in dmesg on its host. The "
                              "furthest rank is already waiting at the barrier before timing 16 B.")));
}

TEST(RollCall, ACutBetweenOnlyTwoHostsBlamesNeither) {
    RollCall roll = stalled({"a", "b"});
    roll.answers[1].presence = Presence::unreachable;

    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::hung, -1, "", "cannot tell which is at fault"));
}

TEST(RollCall, BlamesARankThatIsBehindOnlyIfItIsTheOnlyOne) {
    RollCall roll = stalled({"a", "b", "c"});
    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::hung, -1, "", "All ranks answer and are inside the same call"));

    roll.answers[2].status.position.iteration = 2;
    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::hung, 2, "c", "rank 2 on c is behind"));

    roll.answers[1].status.position.iteration = 2;
    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::hung, -1, "", "may only be waiting"));
}

TEST(RollCall, BlamesRanksWhoseOwnWorkHangsUnlessSeveralMayWaitForACollective) {
    RollCall roll = stalled({"a", "b", "c"});
    roll.answers[1].status.stalls = {{{Verdict::hung, 1, "b", "GPU 0 on b hangs"}, true}};
    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::hung, 1, "b", "GPU 0 on b hangs"));

    roll.answers[2].status.stalls = {{{Verdict::hung, 2, "c", "GPU 0 on c hangs"}, true}};
    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::hung, -1, "", "cannot tell"));

    roll.answers[2].status.stalls[0].is_beside_collective = false;
    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::hung, 2, "c", "GPU 0 on c hangs"));
}

TEST(RollCall, AJobIsNotHungWhileAnyProcessHasTimeLeft) {
    RollCall roll = stalled({"a", "b"});
    roll.answers[1].status.allowed_s = 500;

    EXPECT_THAT(judge_roll_call(roll), IsEmpty());
}

TEST(RollCall, AFailedCallIsReportedInsteadOfPeerFailuresAndSignals) {
    RollCall roll = stalled({"a", "b", "c"});
    roll.answers[0].status.signal = 15;
    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::incomplete, -1, "", "signal 15"));

    roll.answers[1].status = {.failure = "a peer failed", .is_peer_failure = true};
    roll.answers[2].status = {.failure = "out of memory", .failed_rank = 2};
    EXPECT_THAT(judge_roll_call(roll), blames(Verdict::error, 2, "c", "rank 2 on c: out of memory"));
}

/// Host `nN` has the address 10.0.0.N, and all have the address of a container bridge.
RollCall with_addresses(int hosts) {
    std::vector<std::string> names;
    for (int host = 1; host <= hosts; ++host) names.push_back("n" + std::to_string(host));
    RollCall roll = stalled(names);
    for (Answer& answer : roll.answers) answer.status.addresses = {"172.17.0.1", "10.0.0." + answer.host.substr(1)};
    return roll;
}

void fail_connection(Answer& reporter, const std::string& peer) {
    reporter.status.failure = "retries exceeded";
    reporter.status.is_peer_failure = true;
    reporter.status.peer = peer;
}

TEST(RollCall, AFailedConnectionNamesBothEndsAndBlamesNeither) {
    const std::tuple<int, const char*, const char*> cases[] = {
        {3, "10.0.0.2", "a connection between n1 and n2 failed"},
        {3, "n3.example", "a connection between n1 and n3 failed"},
        {3, "172.17.0.1", "a connection between 172.17.0.1 and n1 failed"},
        {3, "127.0.0.1", "a connection within n1 failed"},
        {3, "", "a connection between n1 and a peer that NCCL does not name failed"},
        {2, "", "a connection between n1 and n2 failed"}};
    for (const auto& [hosts, peer, text] : cases) {
        RollCall roll = with_addresses(hosts);
        fail_connection(roll.answers[0], peer);
        EXPECT_THAT(judge_roll_call(roll), blames(Verdict::error, -1, "", text));
        EXPECT_THAT(judge_coordinated_roll_call(roll),
                    blames(Verdict::error, -1, "", "rank 0 on n1: retries exceeded."));
    }
}

TEST(RollCall, SeveralFailedConnectionsAreOneFindingWithoutTheHostsThatFailedInTurn) {
    RollCall roll = with_addresses(4);
    fail_connection(roll.answers[0], "10.0.0.2");
    fail_connection(roll.answers[1], "10.0.0.1");
    fail_connection(roll.answers[2], "10.0.0.2");
    fail_connection(roll.answers[3], "");

    EXPECT_THAT(judge_roll_call(roll),
                blames(Verdict::error, -1, "", "connections between n1 and n2 and between n2 and n3 failed."));
}

TEST(RollCall, NamesAMissingHostOnlyIfTheLaunchersHostNamesMatch) {
    EXPECT_THAT(judge_missing({2, 3}, {{"a.site", 2}}, {"a", "b"}, 5),
                FindingIs(Verdict::hung, -1, "b",
                          ::testing::AllOf(StartsWith("processes 2-3 did not arrive within 5 s."),
                                           HasSubstr("No process came from b."))));
    EXPECT_EQ(judge_missing({2}, {{"pod", 2}}, {"a", "b"}, 5).host, "");
}

/// No process is overdue.
RollCall coordinated(const std::vector<std::string>& hosts) {
    RollCall roll = stalled(hosts);
    for (Answer& answer : roll.answers) answer.status.idle_s = 0;
    return roll;
}

TEST(CoordinatedRollCall, ReportsALostProcessOnlyIfTheJobEndsAnyway) {
    RollCall roll = coordinated({"a", "b", "c"});
    roll.answers[1].presence = Presence::unreachable;
    EXPECT_THAT(judge_coordinated_roll_call(roll), IsEmpty());
    roll.answers[2].status.signal = 15;
    EXPECT_THAT(judge_coordinated_roll_call(roll), blames(Verdict::hung, 1, "b", "rank 1 on b is unreachable"));
}

TEST(CoordinatedRollCall, EndsTheJobWhenProcess0IsStuckOrGone) {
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

TEST(CoordinatedRollCall, Process0BlamesItsOwnHostIfItReachesNoOther) {
    RollCall roll = coordinated({"a", "b", "c", "d"});
    roll.answers[1].presence = roll.answers[2].presence = Presence::unreachable;
    roll.answers[3] = {};
    EXPECT_THAT(judge_coordinated_roll_call(roll), blames(Verdict::hung, 0, "a", "is cut off"));
}

std::string cause_in(RollCall roll, Position::Stage stage) {
    for (Answer& answer : roll.answers) answer.status.position.stage = stage;
    return judge_roll_call(roll).at(0).diagnosis.cause;
}

TEST(RollCall, AStallShowsAFaultyPartOnlyWhileTestingAndWithinOneHost) {
    EXPECT_EQ(cause_in(stalled({"a", "a"}), Position::testing), Diagnosis::faulty_part);
    EXPECT_EQ(cause_in(stalled({"a", "a"}), Position::starting), "");
    EXPECT_EQ(cause_in(stalled({"a", "a"}), Position::ending), "");
    EXPECT_EQ(cause_in(stalled({"a", "b"}), Position::testing), "");

    RollCall one_behind = stalled({"a", "b", "c"});
    one_behind.answers[1].status.position.step = 6;
    EXPECT_EQ(cause_in(one_behind, Position::testing), Diagnosis::faulty_part);
    EXPECT_EQ(cause_in(one_behind, Position::starting), "");
}

TEST(RollCall, OnlyAHostThatAloneIsUnreachableIsFaulty) {
    RollCall roll = stalled({"a", "b", "c", "d"});
    roll.answers[1].presence = Presence::gone;
    EXPECT_EQ(cause_in(roll, Position::testing), "");
    roll.answers[1].presence = Presence::unreachable;
    EXPECT_EQ(cause_in(roll, Position::testing), Diagnosis::faulty_part);
    roll.answers[2].presence = Presence::unreachable;
    EXPECT_EQ(cause_in(roll, Position::testing), "");
}

TEST(RollCall, AFailedCallShowsAFaultyGpuOnlyIfNothingElseExplainsIt) {
    const auto cause_of = [](const std::vector<std::string>& failures) {
        RollCall roll = stalled({"a", "b", "c"});
        for (std::size_t i = 0; i < failures.size(); ++i) roll.answers[i].status.failure = failures[i];
        return cause_in(roll, Position::testing);
    };
    EXPECT_EQ(cause_of({"(cudaErrorLaunchFailure)"}), Diagnosis::faulty_part);
    EXPECT_EQ(cause_of({"(cudaErrorLaunchFailure)", "(cudaErrorUnknown)"}), "");
    EXPECT_EQ(cause_of({"(cudaErrorECCUncorrectable)", "(cudaErrorUnknown)"}), Diagnosis::faulty_part);
    EXPECT_EQ(cause_of({"(cudaErrorIllegalAddress)"}), "");
    EXPECT_EQ(cause_of({"(cudaErrorMemoryAllocation)"}), Diagnosis::busy);
    EXPECT_EQ(cause_of({"ncclAllReduce failed: unhandled system error"}), "");
}

}  // namespace
}  // namespace rollcall
