#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "log_fixture.hpp"

namespace rollcall::fixture {
namespace {

using ::testing::IsEmpty;
using ::testing::SizeIs;

/// `{0}` is the line's number, and `{1}` that of a process.
constexpr std::string_view foreign_prefixes[] = {"(head, rank={1}, pid=42{1}) ",
                                                 "\x1b[36m(Worker pid=42{1}, ip=10.0.0.{1})\x1b[0m ",
                                                 "Mar 04 05:{0:02}:07 ash bash[42{1}]: ",
                                                 "2025-03-04T05:{0:02}:07+0000 ash bash[42{1}]: ",
                                                 "[{0:5}.123456] ash sh[42{1}]: ",
                                                 "I03{0:02} 05:06:07.123 77 run.py:{0}] job-{1} ",
                                                 "[2025-03-04, 05:{0:02}:07 UTC] {{task{1}.py:93}} INFO - ",
                                                 "#12 {0}.345 step{1} ",
                                                 "ts=17000000{0:02} pod=nccl-{1} msg: ",
                                                 "run{1}.log:{0}:",
                                                 "(NCCL test, pid={1}) [1,0]<stdout>:",
                                                 "0: (job{1}) ",
                                                 "ジョブ→job{1}│ "};

/// These do not say which process printed a line.
constexpr std::string_view nameless_prefixes[] = {"{0}:",
                                                  "{0:6}\t",
                                                  "> ",
                                                  "| ",
                                                  "17000000{0:02},",
                                                  "Mar 04 05:06:07 ash root[40{0:02}]: ",
                                                  "(echo pid={0}) ",
                                                  "INFO[00{0:02}] "};

std::string under(std::string_view prefix, const std::string& text, int process = 0) {
    std::istringstream lines(text);
    std::string result;
    int number = 0;
    for (std::string line; std::getline(lines, line);) {
        result += fmt::format(fmt::runtime(prefix), ++number, process) + line + "\n";
    }
    return result;
}

void expect_same_run(const std::string& text) {
    const RunRecord plain = only_run(text);
    std::vector<std::string_view> prefixes(std::begin(foreign_prefixes), std::end(foreign_prefixes));
    prefixes.insert(prefixes.end(), std::begin(nameless_prefixes), std::end(nameless_prefixes));
    for (const std::string_view prefix : prefixes) {
        const TestLog log = read(under(prefix, text));
        ASSERT_THAT(log.runs, SizeIs(1)) << prefix;
        const RunRecord& found = log.runs[0];
        EXPECT_EQ(std::tie(found.rows, found.ranks, found.findings), std::tie(plain.rows, plain.ranks, plain.findings))
            << prefix;
        EXPECT_EQ(log.unused.total(), read(text).unused.total()) << prefix;
    }
}

TEST(AnyPrefix, LeavesARunAsItIs) { expect_same_run(whole()); }

TEST(AnyPrefix, LeavesATableWithNoHeaderAsItIs) {
    expect_same_run(titles() + rows() + foot());
    // With rows alone, the `1:` of grep -n looks the same as the label of srun.
    for (const std::string_view prefix : foreign_prefixes) {
        EXPECT_EQ(only_run(under(prefix, rows())).rows, only_run(rows()).rows) << prefix;
    }
}

TEST(AnyPrefix, LeavesAFailureAndItsCauseAsTheyAre) {
    expect_same_run(head() + row(1024) + "7elm: Test CUDA failure a.cu:1 'bad'\n");
    expect_same_run(settings() + "Invalid number of GPUs: 16 requested.\n .. ash pid 100: Test failure a.cu:2\n");
}

TEST(AnyPrefix, LetsARowBeRejoinedThatNcclsLogSplit) {
    const std::string noise = "ash:100:100 [0] NCCL INFO x\n";
    expect_same_run(head() + "  1024  256  float  sum  -1" + noise + "  10.00  1.50  2.50  0" + noise +
                    "  11.00  3.50  4.50  0\n" + row(2048) + row(4096) + foot());
}

TEST(AnyPrefix, MayComeBeforeTheSourceLocationsOfADebugBuild) {
    expect_same_run(prefixed("run(), a.cu:9, ", head()) + prefixed("time(), b.cu:70, ", rows() + foot()));
}

TEST(AnyPrefix, GivesTheDateThatItHolds) {
    EXPECT_EQ(only_run(prefixed("(head) 2025-03-04T05:06:07Z INFO - ", whole())).run.started, "2025-03-04T05:06:07Z");
}

/// One prefix before the comments, and another before the rows.
std::string under_two(std::string_view of_comments, std::string_view of_rows) {
    return prefixed(of_comments, head()) + prefixed(of_rows, rows()) + prefixed(of_comments, foot());
}

TEST(AnyPrefix, MayHaveALevelThatChangesFromLineToLine) {
    for (const std::string_view prefix :
         {"{} ", "{}: ", "[{}] ", "{}:root:", "05:06:07 | {:8} | ", "level={} pid=7 "}) {
        const auto at = [&](const char* level) { return fmt::format(fmt::runtime(prefix), level); };
        const RunRecord found = only_run(under_two(at("DEBUG"), at("info")));
        EXPECT_EQ(found.run.run_id, only_run(whole()).run.run_id) << prefix;
        EXPECT_EQ(found.run.verdict, Verdict::pass) << prefix;
    }
}

TEST(AnyPrefix, AStablePidSeparatesJobsEvenAfterAPidThatChangedOnEachLine) {
    const auto of = [](int pid, const std::string& text) { return prefixed(fmt::format("ash sh[{}]: ", pid), text); };
    const TestLog log = read(under("ash sh[40{0:02}]: ", whole(100)) + of(7, head(200)) + of(8, head(300)) +
                             of(7, rows(20) + foot()) + of(8, rows(30) + foot()));
    ASSERT_THAT(log.runs, SizeIs(3));
    for (const RunRecord& found : log.runs) EXPECT_EQ(found.run.verdict, Verdict::pass);
    EXPECT_EQ(log.runs[1].rows, only_run(whole(200, 20)).rows);
}

TEST(UnreadRows, AreNoticedForEachRunThatHasNoOther) {
    using ::testing::ElementsAre;
    const std::string unreadable = replaced(row(1024), "\n", "\",\n");
    EXPECT_THAT(read(whole() + head(200) + unreadable + foot()).lost_rows_at, ElementsAre(0, 25));
    EXPECT_THAT(read(head() + head(200) + unreadable + row(2048) + foot()).lost_rows_at, ElementsAre(0, 0));
    EXPECT_THAT(read(under_two("(title) ", "(data) ")).lost_rows_at, ElementsAre(10, 0));
    EXPECT_THAT(read(prefixed("(hung) ", head()) + prefixed("(other) ", rows())).lost_rows_at, ElementsAre(0, 0));
}

TEST(AnyPrefix, MayDifferBetweenTheRunsOfALog) {
    const TestLog log =
        read(under(foreign_prefixes[0], whole(100)) + whole(200) + under(foreign_prefixes[2], whole(300)));
    ASSERT_THAT(log.runs, SizeIs(3));
    for (const RunRecord& found : log.runs) EXPECT_EQ(found.run.verdict, Verdict::pass);
}

TEST(AnyPrefix, IsNotSeenInTheEndOfAKilledRunsLine) {
    const std::string killed = head() + "  1024  256  float  sum  -1";
    const std::string text = killed + killed + killed + whole();
    for (const std::string_view prefix : {"", "(head, pid=7) "}) {
        const TestLog log = read(prefixed(prefix, text));
        ASSERT_THAT(log.runs, SizeIs(4)) << prefix;
        EXPECT_EQ(log.runs[3].run.run_id, only_run(whole()).run.run_id);
        EXPECT_THAT(values(log.runs[3], "nccl_tests_version"), SizeIs(1));
    }
}

TEST(AnyPrefix, IsNotSeenInRowsThatAreCommentedOut) {
    EXPECT_THAT(only_run(head() + prefixed("# ", rows()) + foot()).rows, IsEmpty());
}

TEST(UnreadRows, AreNoticedButHalfARowOfAHungRunIsNotOne) {
    EXPECT_EQ(read(head() + replaced(row(1024), "\n", "\"\n")).unused.first_unread_row, 10);
    EXPECT_EQ(read(head() + "  1024  256  float  sum  -1  10.00  1.50  2.50  0").unused.first_unread_row, 0);
    EXPECT_EQ(read(titles("redop root other") + rows() + foot()).unused.first_unread_row, 3);
    EXPECT_EQ(read(whole()).unused.first_unread_row, 0);
}

TEST(AnyPrefixProperties, JobsThatItNamesAreSeparatedHoweverTheyInterleave) {
    EXPECT_TRUE(rc::check([] {
        const std::string runs[] = {whole(100, 10), whole(200, 20)};
        const std::string_view prefix =
            *rc::gen::elementOf(std::vector(std::begin(foreign_prefixes), std::end(foreign_prefixes)));
        std::istringstream jobs[] = {std::istringstream(under(prefix, runs[0], 0)),
                                     std::istringstream(under(prefix, runs[1], 1))};
        std::string text;
        for (std::string line; jobs[0] || jobs[1];) {
            if (std::getline(jobs[*rc::gen::element(0, 1)], line)) text += line + "\n";
        }
        const TestLog log = read(text);
        RC_ASSERT(log.runs.size() == 2U);
        for (const RunRecord& found : log.runs) {
            RC_ASSERT(found.run.run_id == only_run(runs[found.ranks.at(0).pid / 200]).run.run_id);
            RC_ASSERT(found.run.verdict == Verdict::pass);
        }
    }));
}

TEST(AnyPrefixProperties, ArbitraryTextBeforeEachLineChangesNothing) {
    EXPECT_TRUE(rc::check([] {
        const auto letter = rc::gen::elementOf(std::string_view("abZ019 \t()[]{}<>:=,.|-_/@*'\""));
        const std::string prefix = *rc::gen::container<std::string>(letter);
        // A line that begins with a brace is taken for JSON.
        const RunRecord found = only_run(prefixed("*" + prefix + " ", whole()));
        RC_ASSERT(found.run.run_id == only_run(whole()).run.run_id);
        RC_ASSERT(found.run.verdict == Verdict::pass);
    }));
}

}  // namespace
}  // namespace rollcall::fixture
