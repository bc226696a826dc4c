#include <gmock/gmock.h>

#include "made_up_job.hpp"

namespace rollcall::job_logs {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

HangAnalysis analyse_messages(const LogEvidence& evidence) { return HangAnalyser().analyse(evidence); }

LogEvidence timeouts_of(const std::vector<int>& ranks) {
    LogEvidence evidence{.ranks = 4, .hosts = {{0, "a"}, {1, "a"}, {2, "b"}, {3, "b"}}};
    for (const int rank : ranks)
        evidence.watchdog_reports.push_back({rank, "0", "default_pg", 12, "ALLREDUCE", 64, 64, 12, 11});
    return evidence;
}

TEST(Messages, ThatSayNothingShowNoHang) { EXPECT_EQ(analyse_messages({.ranks = 4}).outcome, HangOutcome::no_hang); }

TEST(Timeouts, NameTheOnlyRankThatHadNone) {
    LogEvidence evidence = timeouts_of({0, 1, 3});
    EXPECT_EQ(blamed(analyse_messages(evidence)), (Blamed{{2, "no_report"}}));
    evidence.watchdog_reports.push_back({.rank = 2, .group = "0", .last_enqueued = 11, .last_completed = 11});
    EXPECT_EQ(blamed(analyse_messages(evidence)), (Blamed{{2, "call_not_made"}}));
    evidence.watchdog_reports.back().last_enqueued = 12;
    EXPECT_THAT(analyse_messages(evidence).culprits, IsEmpty());
}

TEST(Timeouts, OfAFewRanksBlameNobody) {
    const HangAnalysis analysis = analyse_messages(timeouts_of({1}));
    EXPECT_EQ(analysis.outcome, HangOutcome::cannot_tell);
    EXPECT_THAT(analysis.suspect_hosts, ElementsAre("a", "b"));
}

TEST(Timeouts, OfAllRanksInOneCallBlameOnlyADifferentSize) {
    LogEvidence evidence = timeouts_of({0, 1, 2, 3});
    EXPECT_EQ(analyse_messages(evidence).outcome, HangOutcome::same_call);
    evidence.watchdog_reports[1].input_count = 32;
    EXPECT_EQ(blamed(analyse_messages(evidence)), (Blamed{{1, "different_call"}}));
    for (WatchdogReport& report : evidence.watchdog_reports) report.call = "ALLTOALL_BASE";
    EXPECT_EQ(analyse_messages(evidence).outcome, HangOutcome::same_call);
}

TEST(OwnFailure, NamesItsRankUnlessThatHadTimedOut) {
    LogEvidence evidence = timeouts_of({0});
    evidence.failures = {{0, "", FailureKind::killed, "SIGKILL"}, {3, "", FailureKind::out_of_memory, "no memory"}};
    const HangAnalysis analysis = analyse_messages(evidence);
    ASSERT_EQ(blamed(analysis), (Blamed{{3, "own_error"}}));
    EXPECT_EQ(analysis.culprits[0].host, "b");
}

TEST(OwnFailure, OfMostRanksBlamesNone) {
    LogEvidence evidence{.ranks = 4};
    for (const int rank : {0, 1, 3}) evidence.failures.push_back({rank, "", FailureKind::exception, "KeyError: 'x'"});
    const HangAnalysis analysis = analyse_messages(evidence);
    EXPECT_EQ(analysis.outcome, HangOutcome::cannot_tell);
    EXPECT_THAT(analysis.finding, HasSubstr("KeyError"));
}

TEST(OwnFailure, OfARankThatItsDumpShowsWaitingIsNotBlamed) {
    TwoByTwo job;
    job.stop_rank_2();
    EXPECT_EQ(blamed(job.analyse({.failures = {{1, "", FailureKind::lost, "dead"}}})), (Blamed{{2, "call_not_made"}}));
}

TEST(KernelError, BlamesAHostOnlyIfItIsDatedAndOfTheHardware) {
    LogEvidence evidence = timeouts_of({0, 1, 2, 3});
    evidence.gpu_errors = {{.host = "b", .stops_work = true, .is_dated = true, .message = "error 79"}};
    const HangAnalysis analysis = analyse_messages(evidence);
    ASSERT_EQ(blamed(analysis), (Blamed{{-1, "own_error"}}));
    EXPECT_THAT(analysis.suspect_hosts, ElementsAre("b"));

    evidence.gpu_errors = {{.host = "b", .stops_work = true}, {.host = "a", .is_dated = true}};
    EXPECT_EQ(analyse_messages(evidence).outcome, HangOutcome::same_call);
}

TEST(KernelError, GivesTheCauseForACulpritOnItsHost) {
    TwoByTwo job;
    job.stop_rank_2();
    LogEvidence evidence = timeouts_of({});
    evidence.gpu_errors = {{.host = "b", .stops_work = true, .is_dated = true, .message = "error 79"}};
    const HangAnalysis analysis = job.analyse(evidence);
    ASSERT_EQ(blamed(analysis), (Blamed{{2, "call_not_made"}}));
    EXPECT_THAT(analysis.culprits[0].likely_cause, HasSubstr("error 79"));
}

LaunchCounts counts_of(const std::string& communicator, int ahead, int behind) {
    LaunchCounts counts{
        .communicator = communicator, .call = "AllReduce", .size = 2, .most_launched = 8, .ranks_with_most = 1};
    counts.is_steady = true;
    counts.members = {{ahead, "", 8}, {behind, "", 7}};
    return counts;
}

TEST(LaunchCounts, NameTheRankThatIsAheadNowhereOnceTheyAreSteady) {
    LogEvidence evidence{.launch_counts = {counts_of("a1", 1, 3), counts_of("b2", 3, 2)}};
    EXPECT_EQ(blamed(analyse_messages(evidence)), (Blamed{{2, "call_not_made"}}));

    evidence.launch_counts[0].is_steady = false;
    const HangAnalysis analysis = analyse_messages(evidence);
    EXPECT_EQ(analysis.outcome, HangOutcome::cannot_tell);
    EXPECT_THAT(analysis.suspects, ElementsAre(2));
}

TEST(LaunchCounts, DoNotNameARankThatMayBeAmongThoseNotListed) {
    LogEvidence evidence{.launch_counts = {counts_of("a1", 1, 3), counts_of("b2", 3, 2)}};
    evidence.launch_counts[1].members.erase(evidence.launch_counts[1].members.begin());
    EXPECT_THAT(blamed(analyse_messages(evidence)), ::testing::Not(::testing::Contains(::testing::Key(3))));
}

}  // namespace
}  // namespace rollcall::job_logs
