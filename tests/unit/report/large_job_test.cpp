// The output for a job of 16,384 ranks must stay short.

#include <gmock/gmock.h>

#include <sstream>

#include "compare/comparison.hpp"
#include "judge/corruption.hpp"
#include "judge/limits.hpp"
#include "judge/roll_call.hpp"
#include "judge/transport.hpp"
#include "made_up.hpp"
#include "report/terminal/comparison.hpp"
#include "report/terminal/host_files.hpp"
#include "report/terminal/table.hpp"

namespace rollcall {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Le;
using ::testing::SizeIs;
using ::testing::StartsWith;

class LargeJob : public ::testing::Test {
protected:
    static constexpr int ranks = 16'384;
    static constexpr int hosts = ranks / 8;

    static std::vector<std::string> lines_starting(std::string_view start, const std::string& text) {
        std::vector<std::string> lines;
        std::istringstream stream(text);
        for (std::string line; std::getline(stream, line);) {
            if (line.starts_with(start)) lines.push_back(line.substr(start.size()));
        }
        return lines;
    }

    static auto is_readable(std::size_t max_lines) { return AllOf(SizeIs(Le(max_lines)), Each(SizeIs(Le(600)))); }

    std::vector<std::string> printed(std::vector<Finding> findings) {
        record.findings = std::move(findings);
        const std::string footer = format_footer(record);
        EXPECT_THAT(lines_starting("", footer), is_readable(72));
        return lines_starting("# Finding: ", footer);
    }

    /// `actual` gives each rank's wrong value, or 0 where it is right.
    std::vector<Finding> wrong_data(const Row& row, int (*actual)(int rank)) const {
        std::vector<Mismatch> mismatches;
        for (int rank = 0; rank < ranks; ++rank) {
            if (actual(rank) != 0) mismatches.push_back({rank, 1, 0, 0, 1, {1, 0, 4, 0, std::uint64_t(actual(rank))}});
        }
        return judge_mismatches(row, mismatches, record.ranks, {true, true, {.verification_calls = 1}, "again"});
    }

    RollCall roll_with(Presence absence, bool (*is_absent)(int rank)) const {
        RollCall roll{.ranks = record.ranks};
        for (const Rank& rank : record.ranks)
            roll.answers.push_back({is_absent(rank.rank) ? absence : Presence::present, rank.host});
        return roll;
    }

    const std::string& host(std::size_t nth) const { return record.ranks[8 * nth].host; }

    RunRecord record = testing::made_up_run(ranks);
};

TEST_F(LargeJob, KeepsALineForEachRankInTheHeader) {
    const auto lines = lines_starting("#  Rank ", format_header(record));

    ASSERT_THAT(lines, SizeIs(ranks));
    EXPECT_THAT(lines.back(), StartsWith("16383 Group  0 Pid      0 on   node2048 device  7 [0000:07:00]"));
}

TEST_F(LargeJob, RanksThatHoldTheSameWrongDataAreOneRange) {
    EXPECT_THAT(printed(wrong_data(record.rows[0], [](int) { return 1; })),
                ElementsAre(StartsWith("ranks 0-16383 on node[001-2048] have 16384 wrong elements")));
    EXPECT_THAT(printed(wrong_data(record.rows[0], [](int rank) { return rank % 2; })),
                ElementsAre(StartsWith("ranks 1,3,...,16383 on node[001-2048] have 8192 wrong elements")));
}

TEST_F(LargeJob, WrongDataOnEveryRankInManyRowsPrintsAFewExamples) {
    std::vector<Finding> findings;
    for (const Row& row : std::span(record.rows).first(6))
        std::ranges::move(wrong_data(row, [](int rank) { return rank + 1; }), std::back_inserter(findings));

    EXPECT_THAT(printed(findings), AllOf(SizeIs(12), Contains(StartsWith("rank 0 on node001 has 1 wrong element")),
                                         Contains("and 46 more findings like the one above."),
                                         Contains(StartsWith("ranks 16-16383 on node[003-2048] have wrong data too"))));
}

TEST_F(LargeJob, RanksMissingFromARollCallAreFolded) {
    EXPECT_THAT(printed(judge_roll_call(roll_with(Presence::gone, [](int rank) { return rank % 2 == 1; }))),
                ElementsAre(StartsWith("ranks 1,3,...,16383 on node[001-2048] are gone")));
    EXPECT_THAT(printed(judge_roll_call(roll_with(Presence::unreachable, [](int rank) { return rank / 256 == 1; }))),
                ElementsAre(StartsWith("ranks 256-511 on node[033-064] are unreachable")));
    EXPECT_THAT(
        printed(judge_roll_call(roll_with(Presence::silent, [](int rank) { return rank * rank % 1009 > 900; }))),
        ElementsAre(HasSubstr(" more are not responding")));
}

TEST_F(LargeJob, FailuresThatAllDifferAreCountedAndNotDropped) {
    RollCall roll = roll_with(Presence::gone, [](int) { return false; });
    for (int rank = 0; rank < ranks; ++rank) roll.answers[rank].status.failure = fmt::format("error {:05}", rank);

    const auto lines = printed(judge_roll_call(roll));

    ASSERT_THAT(lines, SizeIs(17));
    EXPECT_EQ(lines.back(),
              "ranks 16-16383 on node[003-2048] failed too, with 16368 other messages. Fix the errors above, and run "
              "the test again.");
}

TEST_F(LargeJob, HostsThatFellBackToSocketsFold) {
    std::vector<RankTransport> all;
    all.reserve(ranks);
    for (const Rank& rank : record.ranks) all.push_back({rank.host, true, "", rank.rank % 16 < 8 ? "rdma" : "sockets"});

    EXPECT_THAT(printed(judge_transport({.rdma = true}, all)),
                ElementsAre(HasSubstr("on node[002,004,...,2048], NCCL uses sockets")));
}

TEST_F(LargeJob, GroupsThatMissALimitFold) {
    record = testing::split_by_host(std::move(record));
    record.run.min_busbw = 1e6;

    EXPECT_THAT(printed(judge_limits(record.run, record.rows, true, false, record.ranks)),
                ElementsAre(StartsWith("in group 0 (ranks 0-7 on node001)"), StartsWith("in group 1 "),
                            "and 2046 more findings like the one above, for node[003-2048]."));
}

TEST_F(LargeJob, ARareFindingIsNotLostAmongThousands) {
    std::vector<Finding> findings;
    findings.reserve(hosts + 2);
    for (int nth = 0; nth < hosts; ++nth)
        findings.push_back({Verdict::error, 8 * nth, host(nth), fmt::format("{}: {} ECC errors.", host(nth), nth)});
    findings.push_back({Verdict::error, -1, "node007", "node007: a port is down."});
    findings.push_back({Verdict::corrupt, 9, "node002", "rank 9 on node002 holds wrong data."});

    EXPECT_THAT(printed(findings),
                ElementsAre("rank 9 on node002 holds wrong data.", "node001: 0 ECC errors.", "node002: 1 ECC errors.",
                            "and 2046 more findings like the one above, for ranks 16,24,...,16376 on node[003-2048].",
                            "node007: a port is down."));
    EXPECT_THAT(format_footer(record), HasSubstr("--format json` lists all 2050 findings."));
    findings.resize(64);
    EXPECT_THAT(printed(findings), SizeIs(64));
}

TEST_F(LargeJob, FindingsThatAllDifferAreCutAndCounted) {
    std::vector<Finding> findings;
    findings.reserve(100);
    for (int nth = 0; nth < 100; ++nth) findings.push_back({Verdict::error, -1, host(nth), std::string(nth + 1, 'x')});

    const auto lines = printed(findings);

    ASSERT_THAT(lines, SizeIs(17));
    EXPECT_EQ(lines.back(), "and 84 other findings, for node[017-100].");
}

TEST_F(LargeJob, APreflightOfHostsThatDifferStaysShort) {
    RunRecord checked;
    for (int nth = 0; nth < hosts; ++nth) {
        checked.facts.push_back({host(nth), "host.driver", nth % 2 == 0 ? "570" : "575"});
        checked.facts.push_back({host(nth), "host.kernel", std::to_string(nth / 32)});
        checked.facts.push_back({host(nth), "check.ecc", fmt::format("FAILED: {} errors", nth)});
    }

    EXPECT_THAT(
        lines_starting("", format_header(checked)),
        AllOf(is_readable(64), Contains(EndsWith("575 (on node[002,004,...,2048])")),
              Contains(EndsWith("and 2032 more values (on node[017-2048])")), Contains(EndsWith(": 112 more groups"))));
}

TEST_F(LargeJob, ADrainCommandHasItsNodesInRanges) {
    std::vector<HostStatus> statuses;
    statuses.reserve(hosts);
    for (int nth = 0; nth < hosts; ++nth) statuses.push_back({host(nth), "", nth == 6, "slow"});

    EXPECT_THAT(drain_commands(statuses, "7"), ElementsAre(HasSubstr("NodeName='node[001-006,008-2048]' ")));
}

TEST_F(LargeJob, AComparisonShowsTheWorstGroupsAndNamesTheOtherSlowerOnes) {
    record.rows.resize(2);
    const RunRecord before = testing::split_by_host(std::move(record));
    RunRecord after = before;
    after.run.run_id = "after";
    for (Row& row : after.rows) {
        for (int group = 1000; group < 1100; ++group) row.groups[group].time_us *= group / 500.0;
    }

    const std::string text =
        format_comparison(compare_runs(std::vector{timed_run_of(before)}, std::vector{timed_run_of(after)}, 10));

    EXPECT_THAT(lines_starting("  float sum, group ", text),
                ElementsAre("1092", "1093", "1094", "1095", "1096", "1097", "1098", "1099"));
    EXPECT_THAT(lines_starting("", text),
                AllOf(is_readable(64), Contains(EndsWith("Other groups that are slower: 1000-1091."))));
}

}  // namespace
}  // namespace rollcall
