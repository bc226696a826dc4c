#include "history/history.hpp"

#include <gmock/gmock.h>

#include <limits>
#include <random>

#include "core/condensed.hpp"
#include "core/diagnosis.hpp"
#include "history/wording.hpp"
#include "nights.hpp"

namespace rollcall::nights {
namespace {

using testing::ElementsAre;

RunRecord night(int day, const std::string& test = "burn") { return run_on(day, {{"a"}, {"b"}, {"c"}}, test); }

/// Runs, blamed, passed and untested.
std::vector<std::int64_t> counts_of(const History& history, const std::string& name) {
    const HostHistory host = host_in(history, name);
    return {host.runs, host.blamed, host.passed, host.untested};
}

TEST(History, CountsRunsThatBlameAHostAndNotFindings) {
    const History history = history_over(
        {night(1), blaming(blaming(night(2), "b"), "b", "too hot"), blaming(night(3), "b", "9.5% slower")});
    EXPECT_EQ(history.runs, 3);
    EXPECT_THAT(counts_of(history, "a"), ElementsAre(3, 0, 3, 0));
    EXPECT_THAT(counts_of(history, "b"), ElementsAre(3, 2, 1, 0));
    const HostHistory host = host_in(history, "b");
    EXPECT_EQ(host.last_passed, "2026-01-01T02:00:00Z");
    EXPECT_EQ(host.last_blamed, "2026-01-03T02:00:00Z");
    EXPECT_THAT(history_notes(host), ElementsAre("9.5% slower (2 runs)", "too hot (1 run)"));
    EXPECT_THAT(history_notes(host, 1), ElementsAre("9.5% slower (2 runs)", "and 1 other reason"));
}

TEST(History, AnUntestedHostIsNeitherBlamedNorPassed) {
    const History history = history_over({blaming(night(1), "b"), killed(night(2)), killed(blaming(night(3), "b"))});
    EXPECT_THAT(counts_of(history, "b"), ElementsAre(3, 2, 0, 1));
    EXPECT_EQ(blamed_text(host_in(history, "b")), "2 in a row");
    EXPECT_EQ(last_passed_text(host_in(history, "b")), "never");
    EXPECT_THAT(counts_of(history, "a"), ElementsAre(3, 0, 1, 2));
    EXPECT_EQ(last_passed_text(host_in(history, "a")), "2026-01-01");
    EXPECT_THAT(history_notes(host_in(history, "a")), ElementsAre("untested: burn did not finish"));
}

RunRecord check_passed_by(int day, const std::vector<std::string>& hosts) {
    RunRecord check = check_with(day, {});
    for (const std::string& host : hosts) check.host_results.push_back({.host = host, .status = HostResult::good});
    return check;
}

TEST(History, OnlyAReplayThatCouldHaveFoundTheFaultClearsOne) {
    const auto replay = [](int day, const char* digest, const char* load, int steps) {
        RunRecord record = night(day, "replay");
        record.facts.push_back({"", replay_facts::digest, digest});
        record.facts.push_back({"", replay_facts::load, load});
        record.replay_rows = {{.call = ReplayRow::whole_step, .steps = steps}};
        return record;
    };
    const auto clears = [&](const char* failed_load, const RunRecord& pass) {
        return host_in(history_over({blaming(replay(1, "aa", failed_load, 1), "b"), pass}), "b").open_runs.empty();
    };
    EXPECT_TRUE(clears("none", replay(2, "aa", "none", 5)));
    EXPECT_TRUE(clears("none", replay(2, "aa", "bf16", 5)));
    EXPECT_FALSE(clears("bf16", replay(2, "aa", "none", 5)));
    EXPECT_FALSE(clears("none", replay(2, "bb", "none", 5)));
    EXPECT_FALSE(clears("none", replay(2, "aa", "none", 4)));
}

TEST(History, OnlyTheSameTestOrACheckEndsASeriesOfFailures) {
    std::vector runs{blaming(night(1), "b"), night(2)};
    for (const int day : {3, 4, 5}) runs.insert(runs.end(), {blaming(night(day), "b"), night(day, "allreduce")});
    const HostHistory host = host_in(history_over(runs), "b");
    EXPECT_EQ(blamed_text(host), "4, 3 in a row");
    EXPECT_THAT(host.open_runs, ElementsAre("burn-5-a", "burn-4-a", "burn-3-a"));
    for (const RunRecord& pass : {night(6), check_passed_by(6, {"a", "b", "c"})}) {
        runs.push_back(pass);
        EXPECT_EQ(host_in(history_over(runs), "b").blamed_in_a_row, 0);
        runs.pop_back();
    }
}

TEST(History, APassThatCouldNotHaveFoundTheFaultDoesNotClearIt) {
    const auto clears = [](const RunRecord& fault, const RunRecord& pass) {
        return host_in(history_over({fault, pass}), "b").blamed_in_a_row == 0;
    };
    RunRecord fault = blaming(night(1), "b");
    EXPECT_FALSE(clears(fault, check_passed_by(2, {"a", "b"})));
    EXPECT_THAT(history_notes(host_in(history_over({fault, check_passed_by(2, {"b"})}), "b")),
                ElementsAre("20% slower", testing::StartsWith("not cleared")));
    fault.findings[0].kind = fault.run.verdict = Verdict::error;
    EXPECT_TRUE(clears(fault, check_passed_by(2, {"a", "b"})));
    EXPECT_FALSE(clears(fault, check_passed_by(2, {"b"})));
    fault.findings[0].diagnosis.unit = gpu_errors_unit;
    RunRecord alone = check_passed_by(2, {"b"});
    EXPECT_TRUE(clears(fault, alone));
    alone.facts = matrix_plan_facts({.name = "gate"});
    EXPECT_FALSE(clears(fault, alone));

    fault = blaming(run_on(1, {{"b", {"71", "72"}}}), "b");
    EXPECT_FALSE(clears(fault, run_on(2, {{"b", {"72"}}})));
    EXPECT_TRUE(clears(fault, run_on(2, {{"b", {"73", "72"}}})));
}

TEST(History, RepeatOffendersComeFirstAndOtherHostsInOrderOfTheirNumbers) {
    const std::vector<Host> hosts{{"n10"}, {"n9"}, {"n3"}, {"n2"}, {"n1"}};
    const History history = history_over({blaming(blaming(run_on(1, hosts), "n3"), "n1"),
                                          blaming(run_on(2, hosts), "n3"), blaming(run_on(3, hosts), "n2")});
    EXPECT_THAT(names_in(history), ElementsAre("n3", "n2", "n1", "n9", "n10"));
}

/// A check that blames `b` in two of its stages, and could not test `c`.
std::vector<RunRecord> check_and_stages(int day) {
    const RunRecord check = check_with(day, {{.host = "a", .status = HostResult::good, .compute = 1},
                                             {.host = "b", .status = HostResult::bad, .compute = 1 - day / 100.0},
                                             {.host = "c", .status = HostResult::untested, .reason = "busy"}});
    return {stage_of(check, 0, night(day, "preflight")), stage_of(check, 1, blaming(night(day), "b")),
            stage_of(check, 2, blaming(night(day, "allreduce"), "b")), check};
}

TEST(History, ACheckCountsOnceAndItsOwnResultsDecide) {
    std::vector<RunRecord> records = check_and_stages(1);
    const History history = history_over(records);
    EXPECT_EQ(history.runs, 1);
    EXPECT_THAT(counts_of(history, "a"), ElementsAre(1, 0, 1, 0));
    EXPECT_THAT(counts_of(history, "b"), ElementsAre(1, 1, 0, 0));
    EXPECT_THAT(counts_of(history, "c"), ElementsAre(1, 0, 0, 1));
    EXPECT_THAT(host_in(history, "b").blamed_for, ElementsAre(BlameReason{"host", "", Verdict::slow, "20% slower", 1,
                                                                          "2026-01-01T02:00:00Z", "matrix-1-"}));

    for (std::size_t stage = 0; stage < 3; ++stage) records[stage] = condensed(records[stage]);
    EXPECT_EQ(history_over(records), history);
}

TEST(History, TheOrderOfStoringDoesNotMatter) {
    std::vector<RunRecord> records;
    for (int day = 1; day <= 20; day += 2) {
        std::ranges::move(check_and_stages(day), std::back_inserter(records));
        records.push_back(day < 10 ? night(day + 1) : blaming(night(day + 1), "c"));
    }
    const History history = history_over(records, "b");
    EXPECT_EQ(peer_trend_text(host_in(history, "b").compute), "81% falling");
    EXPECT_EQ(peer_trend_text(host_in(history, "a").compute), "100%");
    EXPECT_EQ(peer_trend_text(host_in(history, "a").network), "-");
    ASSERT_EQ(history.traced.size(), 20);
    EXPECT_EQ(history.traced[0], (HostRun{"matrix-1-", "check", "2026-01-01T02:00:00Z", "bad", 0.99, 0}));
    std::mt19937 random(1);
    for (int round = 0; round < 10; ++round) {
        std::ranges::shuffle(records, random);
        EXPECT_EQ(history_over(records, "b"), history);
    }
}

TEST(History, AMatrixWithoutResultsOfHostsIsMadeUpFromItsRuns) {
    RunRecord matrix = run_on(1, {}, "matrix");
    std::vector records{stage_of(matrix, 0, night(1, "preflight")), stage_of(matrix, 1, run_on(1, {{"a"}, {"b"}})),
                        stage_of(matrix, 2, blaming(run_on(1, {{"a"}, {"b"}}, "allreduce"), "b")), matrix};
    History history = history_over(records);
    EXPECT_THAT(counts_of(history, "a"), ElementsAre(1, 0, 1, 0));
    EXPECT_THAT(counts_of(history, "b"), ElementsAre(1, 1, 0, 0));
    EXPECT_THAT(counts_of(history, "c"), ElementsAre(1, 0, 0, 1)) << "the preflight alone is not a pass";

    records.back() = killed(matrix);
    history = history_over(records);
    EXPECT_THAT(counts_of(history, "a"), ElementsAre(1, 0, 0, 1));
    EXPECT_THAT(counts_of(history, "b"), ElementsAre(1, 1, 0, 0));
}

TEST(History, TheStageInWhichACheckWasKilledIsNotAnotherRun) {
    RunRecord check = check_with(1, {{.host = "a", .status = HostResult::untested}});
    check.facts = matrix_plan_facts({.name = "check"});
    RunRecord stage = killed(run_on(2, {{"a"}}));
    stage.facts = {{"", "tag.matrix", "check"}};
    EXPECT_THAT(counts_of(history_over({stage, killed(check)}), "a"), ElementsAre(1, 0, 0, 1));
    EXPECT_EQ(history_over({stage, killed(check)}).runs, 1);
    EXPECT_EQ(history_over({stage, check}).runs, 2) << "that check had ended before";
}

TEST(History, AHostThatWasNotReachedIsKnownByItsNodeName) {
    const History history =
        history_over({check_with(1, {{.host = "n1.cluster", .node = "n1", .status = HostResult::good}}),
                      check_with(2, {{.host = "n1", .status = HostResult::bad, .reason = "no answer"}})},
                     "n1");
    ASSERT_THAT(names_in(history), ElementsAre("n1.cluster"));
    EXPECT_THAT(counts_of(history, "n1.cluster"), ElementsAre(2, 1, 1, 0));
    EXPECT_THAT(history_notes(history.hosts[0]), ElementsAre("no answer"));
    EXPECT_EQ(history.traced.size(), 2);
}

TEST(History, DamagedValuesAreNotTakenForResults) {
    using Limits = std::numeric_limits<double>;
    const History history = history_over(
        {check_with(1, {{.host = "a", .status = "?", .compute = Limits::quiet_NaN(), .network = Limits::infinity()},
                        {.host = "", .status = HostResult::bad}}),
         RunRecord{}});
    EXPECT_EQ(history.runs, 1);
    ASSERT_THAT(names_in(history), ElementsAre("a"));
    EXPECT_THAT(counts_of(history, "a"), ElementsAre(1, 0, 0, 1));
    EXPECT_FALSE(history.hosts[0].compute || history.hosts[0].network);
}

}  // namespace
}  // namespace rollcall::nights
