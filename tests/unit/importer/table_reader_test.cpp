#include <gmock/gmock.h>

#include "importer/import_plan.hpp"
#include "log_fixture.hpp"

namespace rollcall::fixture {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

void expect_outcome(const std::string& text, Verdict verdict, const char* cause) {
    const RunRecord record = only_run(text);
    EXPECT_EQ(record.run.verdict, verdict) << text;
    EXPECT_THAT(record.findings, ElementsAre(Field(&Finding::text, HasSubstr(cause))));
}

TEST(TableImport, KeepsAllThatTheLogSays) {
    const auto record = only_run(whole(), {"a.log", "broadcast", "2025-01-01T00:00:00Z", {{"rack", "7"}}});
    const auto& run = record.run;
    EXPECT_EQ(std::tuple(run.test, run.program, run.backend, run.verdict, run.started),
              std::tuple("allreduce", "all_reduce_perf", "nccl", Verdict::pass, "2025-01-01T00:00:00Z"));
    EXPECT_EQ(std::tuple(run.ranks, run.hosts, run.processes), std::tuple(2, 2, 2));
    EXPECT_EQ(std::tuple(run.min_bytes, run.max_bytes, run.step_factor, run.warmups, run.iterations, run.checks,
                         run.method.aggregated, run.method.graph_launches),
              std::tuple(1024, 4096, 2, 3, 7, 1, 2, 4));
    EXPECT_EQ(record.ranks.at(1), (Rank{1, "7elm", 3, "", "0000:2a:00", "Model X 80GB", 1, 101, 0}));
    EXPECT_THAT(record.rows, SizeIs(6));
    EXPECT_EQ(record.rows.at(3), (Row{2048, 512, "float", "sum", -1, true, 11, 0, 0, 3.5, 4.5, 0}));
    EXPECT_THAT(values(record, "nccl_version"), ElementsAre("2.27.5"));
    EXPECT_THAT(values(record, "import.source"), ElementsAre("a.log"));
    EXPECT_THAT(values(record, "tag.rack"), ElementsAre("7"));
}

TEST(TableImport, TakesTheTestAndDateFromTheUserOnlyWhereTheLogHasNone) {
    const std::string bare = titles() + rows() + foot();
    EXPECT_EQ(only_run(bare).run.test, "unknown");
    EXPECT_EQ(only_run(bare).run.started, "");
    EXPECT_EQ(only_run(bare, {.test = "reduce"}).run.test, "reduce");
    EXPECT_EQ(only_run(prefixed("2025-03-04T05:06:07Z ", bare), {.started = "x"}).run.started, "2025-03-04T05:06:07Z");
    EXPECT_EQ(only_run(replaced(whole(), "all_reduce_perf", "alltoall_perf_mpi")).run.test, "alltoall");
}

TEST(TableImport, ReadsOldLayoutsByTheirTitles) {
    const auto first = [](std::string_view columns, std::string_view cells, const std::string& end = foot()) {
        const Row found = only_run(titles(columns, "time algbw busbw error") +
                                   fmt::format("8 2 half {} 1.6e+07 1.5 2.5 2e-07 9 3.5 4.5 N/A\n", cells) + end)
                              .rows.at(0);
        EXPECT_EQ(std::tuple(found.time_us, found.busbw), std::tuple(1.6e7, 2.5));
        return std::tuple(found.op, found.root, found.wrong);
    };
    EXPECT_EQ(first("", ""), std::tuple("none", -1, 0));
    EXPECT_EQ(first("redop", "max"), std::tuple("max", -1, 0));
    EXPECT_EQ(first("redop", ""), std::tuple("none", -1, 0));
    EXPECT_EQ(first("root", "3"), std::tuple("none", 3, 0));
    EXPECT_EQ(first("redop root", "min 3", ""), std::tuple("min", 3, Row::unchecked));
}

TEST(TableImport, ReadsTheColumnsThatFlagsAdd) {
    const std::string each = "cputime algbw busbw #wrong i_min i_max i_p99 i_cv%";
    const auto record = only_run(fmt::format("# size count type redop root {0} {0} timestamp\n", each) +
                                 "4000 4000 fp8_e4m3 sum -1 7 2 3 N/A 1 1 1 1 N/A N/A N/A N/A N/A N/A N/A N/A "
                                 "2025-03-14 12:00:00\n");
    ASSERT_THAT(record.rows, SizeIs(1));
    const Row& found = record.rows[0];
    EXPECT_EQ(std::tuple(found.dtype, found.cpu_time_us, found.time_us, found.wrong),
              std::tuple("f8e4m3", 7, 2, Row::unchecked));
    EXPECT_THAT(record.run.started, HasSubstr("2025-03-1"));
}

TEST(TableImport, MarksRowsAsStagedOnlyForRollcallsOwnPrograms) {
    const auto staged = [](const char* program, std::size_t nth) {
        return only_run(replaced(whole(), "all_reduce_perf", program), {.staging_tests = {"sendrecv"}})
            .rows.at(nth)
            .staged;
    };
    EXPECT_TRUE(staged("sendrecv_test", 1));
    EXPECT_FALSE(staged("sendrecv_test", 0) || staged("sendrecv_perf", 1) || staged("allreduce_test", 1));
}

TEST(TableImport, NumbersTheCyclesOfASweep) {
    const auto record = only_run(head() + rows() + rows() + foot());
    EXPECT_EQ(std::tuple(record.rows.at(5).cycle, record.rows.at(6).cycle, record.run.method.cycles),
              std::tuple(0, 1, 2));
}

TEST(TableImport, RejoinsARowThatOtherOutputSplit) {
    const std::string rest = row(2048) + row(4096) + foot();
    const std::string pieces[] = {"  1024  256  float  sum  -1", "  10.00  1.50  2.50  0", "  11.00  3.50  4.50  0\n"};
    for (const char* between : {"7elm:101:101 [0] NCCL INFO x 1 2\n", "oak:1:2 [0] NCCL INFO x\n",
                                "\nash:1:2 [0] a.cc:3 NCCL WARN x\n3 more things\n", "NCCL version 2.27.5+cuda12\n",
                                "[2025-03-04 05:06:07] ash:1:2 [0] NCCL INFO x\n"}) {
        const auto record = only_run(head() + pieces[0] + between + pieces[1] + between + pieces[2] + rest);
        EXPECT_EQ(record.rows, only_run(whole()).rows) << between;
        EXPECT_EQ(record.run.verdict, Verdict::pass) << between;
    }
    const std::string tag = "[1,0]<stdout>:";
    EXPECT_EQ(
        only_run(prefixed(tag, head() + pieces[0] + "[1,1]<stdout>:x\n" + pieces[1] + tag + pieces[2] + rest)).rows,
        only_run(whole()).rows);
}

TEST(TableImport, NeverPassesAnIncompleteLog) {
    expect_outcome(head() + row(1024), Verdict::incomplete, "after the row for 1 KiB, with no footer");
    expect_outcome(head() + foot(), Verdict::incomplete, "no rows");
    expect_outcome(head() + row(1024) + row(4096) + foot(), Verdict::incomplete, "lacks a row for 2 KiB");
    expect_outcome(head() + rows() + replaced(row(1024), "sum", "max") + foot(), Verdict::incomplete, "lacks a row");
    expect_outcome(replaced(whole(), "2.50", "2.5 0"), Verdict::incomplete, "1 row could not be read");
    expect_outcome(titles() + replaced(rows(), "2.50", "2,50") + foot(), Verdict::incomplete, "could not be read");
    expect_outcome(head(100, 1024, 8192) + "# Reducing maxBytes to 5000 due to memory limitation\n" + rows() + foot(),
                   Verdict::incomplete, "from 8 KiB were asked for, but did not fit");
}

TEST(TableImport, GivesTheVerdictThatTheLogShows) {
    expect_outcome(head() + row(1024, 10, "1.6e+07"), Verdict::corrupt, "first at 1 KiB (float sum, out of place)");
    EXPECT_EQ(only_run(head() + row(1024, 10, "1.6e+07")).rows.at(0).wrong, 16'000'000);
    expect_outcome(head() + rows() + foot("2 FAILED"), Verdict::corrupt, "the footer counts wrong values");
    expect_outcome(head() + rows() + foot("0 FAILED"), Verdict::error, "FAILED");
    expect_outcome(head() + rows() + foot("0 OK", "3.5 FAILED"), Verdict::slow, "limit");
    expect_outcome(head() + "ash: Test timeout (60s) a.cu:1\n", Verdict::hung, "ash reported: Test timeout");
    expect_outcome(head() + rows() + "# Verdict: HUNG\n# Finding: rank 1 stopped.\n" + foot("0 FAILED"), Verdict::hung,
                   "rank 1 stopped.");
}

TEST(TableImport, BlamesAHostThatFailedButNotOneThatLostItsPeer) {
    const std::string failure = "7elm: Test CUDA failure a.cu:1 'bad'\n .. 7elm pid 101: Test failure a.cu:2\n";
    const Finding blamed{Verdict::error, -1, "7elm", "7elm reported: Test CUDA failure a.cu:1 'bad'"};
    EXPECT_THAT(only_run(head() + "  1024  256  float  sum  -1" + failure).findings, ElementsAre(blamed));
    EXPECT_THAT(only_run(prefixed("0: ", head()) + prefixed("1: ", failure)).findings, ElementsAre(blamed));
    EXPECT_THAT(only_run(head() + "ash: Test NCCL failure a.cu:1 'remote process exited'\n").findings,
                ElementsAre(Field(&Finding::host, "")));
}

TEST(TableImport, AFailureAfterTheFooterBelongsToTheRunIfThePidMatches) {
    const std::string failure = "7elm: Test NCCL failure a.cu:1 'bad'\n .. 7elm pid 101: Test failure a.cu:9\n";
    expect_outcome(whole() + failure, Verdict::error, "7elm reported: Test NCCL failure");
    expect_outcome(prefixed("0: ", whole()) + prefixed("1: ", failure), Verdict::error, "Test NCCL failure");
    for (const std::string& other :
         {replaced(failure, "101", "555"), std::string("srun: error: ash: task 0: Killed\n"),
          std::string("mpirun noticed that process rank 1 with PID 0 on node ash exited\n")}) {
        const auto record = only_run(whole() + other);
        EXPECT_EQ(record.run.verdict, Verdict::pass);
        EXPECT_THAT(values(record, "import.later_failure"), ElementsAre(HasSubstr(other.substr(6, 20))));
    }
}

TEST(TableImport, NoticesAMissingRowEvenWithNoRanksListed) {
    const std::string start = settings(1 << 20, 4 << 20) + titles() + row(1 << 20);
    expect_outcome(start + row(4 << 20) + foot(), Verdict::incomplete, "lacks a row for 2 MiB");
    EXPECT_EQ(only_run(start + row((2 << 20) - 512) + row(4 << 20) + foot()).run.verdict, Verdict::pass);
}

TEST(TableImport, NamesHostsOnlyWhereTheirVersionsDiffer) {
    const auto record = only_run(head() + "ash:1:1 [0] NCCL INFO cudaDriverVersion 12040\n" +
                                 "7elm:1:1 [0] NCCL INFO cudaDriverVersion 12080\n" +
                                 "ash:1:1 [0] NCCL INFO NCCL version 2.27.5+cuda12\nrccl-tests: Version dev:1a\n");
    EXPECT_THAT(values(record, "cuda_driver"), ElementsAre("ash=12.4", "7elm=12.8"));
    EXPECT_THAT(values(record, "nccl_version"), ElementsAre("2.27.5"));
    EXPECT_THAT(values(record, "rccl_tests_version"), ElementsAre("dev:1a"));
}

TEST(TableImport, JobsThatPrintedTogetherWithoutLabelsKeepTheirRowsButDoNotPass) {
    std::string text =
        settings() + settings() + rank(0, "ash", 1) + rank(0, "elm", 2) + titles() + row(1024) + titles();
    text += row(2048) + row(1024) + row(4096) + foot() + row(2048) + row(4096) + foot();
    const TestLog log = read(text + whole());
    ASSERT_THAT(log.runs, SizeIs(3));
    EXPECT_THAT(log.runs, Each(Field(&RunRecord::rows, SizeIs(6))));
    EXPECT_THAT(log.runs[0].findings, ElementsAre(Field(&Finding::text, HasSubstr("other jobs"))));
    EXPECT_EQ(log.runs[1].run.verdict, Verdict::incomplete);
    EXPECT_EQ(log.runs[2].run.verdict, Verdict::pass);
    EXPECT_EQ(log.unused.total(), 0);
}

TEST(TableImport, CountsTheLinesThatItCouldNotUse) {
    const TestLog log = read("\nhello\n" + head() + "ash:1:1 [0] NCCL INFO x\n# what\n" + std::string(70'000, 'x') +
                             "\n  1024  256  float  sum  -1\n  10.00  1.50\n");
    EXPECT_EQ(std::tuple(log.unused.nccl_log, log.unused.overlong, log.unused.unknown, log.unused.first_unknown),
              std::tuple(1, 1, 4, 2));
    EXPECT_THAT(read("+ grep '# nThread '\n1 2 three\nash: Test NCCL failure a.cu:1\n{\"a\": 1}\n" + foot()).runs,
                IsEmpty());
}

TEST(JsonImport, KeepsAllThatTheDocumentSaysButItsSecrets) {
    const auto record = only_run(json());
    EXPECT_EQ(
        std::tuple(record.run.test, record.run.verdict, record.run.ranks, record.run.hosts, record.run.iterations),
        std::tuple("reducescatter", Verdict::pass, 4, 2, 9));
    EXPECT_EQ(record.ranks.at(3), (Rank{3, "elm", 5, "", "", "X", 1, 6, 0}));
    EXPECT_THAT(record.rows, ElementsAre(Row{1024, 64, "float", "max", -1, false, 8.25, 0, 0, 0.125, 0.09, 0},
                                         Row{1024, 64, "float", "max", -1, true, 9, 0, 0, 0.11, 0.08, -1},
                                         Row{2048, 128, "float", "max", -1, true, 9.5, 0, 0, 0.21, 0.16, 0}));
    EXPECT_THAT(values(record, "nccl_version"), ElementsAre("2.27.3"));
    EXPECT_THAT(values(record, "NCCL_ALGO"), ElementsAre("Ring"));
    EXPECT_THAT(values(record, "HOME"), IsEmpty());
    EXPECT_THAT(values(record, "NCCL_API_TOKEN"), IsEmpty());
}

TEST(JsonImport, GivesTheVerdictThatTheDocumentShows) {
    expect_outcome(json().substr(0, json().find("9.5")), Verdict::incomplete, "after the row for 1 KiB");
    expect_outcome(replaced(json(), "\"nwrong\": 0.0", "\"nwrong\": 3.0"), Verdict::corrupt, "first at 1 KiB");
    expect_outcome(replaced(whole(), "10.00", "nan"), Verdict::incomplete, "1 row could not be read");
    expect_outcome(replaced(json(), "8.25", "\"nan\""), Verdict::incomplete, "1 row could not be read");
    expect_outcome(replaced(json(), "unchecked", "false"), Verdict::slow, "limit");
    expect_outcome(replaced(replaced(json(), "\"true\"", "\"false\""), "[\"\"]", "[\"it broke\"]"), Verdict::error,
                   "it broke");
    EXPECT_EQ(only_run(replaced(json(), "[\"\"]", "[\"a warning\"]")).run.verdict, Verdict::pass);
}

TEST(JsonImport, ReadsDocumentsAmongTextAndStopsAtAnEndlessValue) {
    const TestLog log = read("hello\n" + json() + whole() + json());
    ASSERT_THAT(log.runs, SizeIs(3));
    EXPECT_THAT(values(log.runs[1], "note"), ElementsAre("imported from a.log, line 17."));
    EXPECT_EQ(log.unused.total(), 1);
    EXPECT_EQ(only_run(replaced(json(), "2048,", "2048.0,")).run.max_bytes, 2048);
    EXPECT_THAT(read(replaced(json(), "Ring", std::string(1'100'000, 'x'))).runs, IsEmpty());
}

TEST(RunIds, NeverChangeSinceResultsFilesStoreThem) {
    EXPECT_EQ(only_run(whole()).run.run_id, "import-b6d722fa-9b2a87e0fa18");
}

TEST(RunIds, DifferBetweenRunsThatDifferInOneFigureOrHaveNone) {
    EXPECT_NE(only_run(whole()).run.run_id, only_run(replaced(whole(), row(4096), row(4096, 10.01))).run.run_id);
    const TestLog hung = read(head() + head());
    EXPECT_NE(hung.runs.at(0).run.run_id, hung.runs.at(1).run.run_id);
}

TEST(ImportPlan, SkipsRunsThatAreStoredOrAreOnlyTheStartOfAnother) {
    const std::string start = head() + row(1024);
    const auto planned = [](const std::string& text, const std::string& stored) {
        return plan_import({{"a.log", read(text)}}, read(stored).runs);
    };
    EXPECT_THAT(planned(whole(), whole()).runs, IsEmpty());
    EXPECT_THAT(planned(whole() + whole(), "").runs, SizeIs(1));
    EXPECT_THAT(planned(start, whole()).runs, IsEmpty());
    EXPECT_THAT(planned(start + whole(), "").runs, SizeIs(1));
    EXPECT_THAT(planned(start + row(2048, 12), whole()).runs, SizeIs(1));
    EXPECT_THAT(planned(head(), whole()).runs, SizeIs(1));
    EXPECT_THAT(values(planned(whole(), start).runs.at(0), "import.continues"),
                ElementsAre(only_run(start).run.run_id));
}

}  // namespace
}  // namespace rollcall::fixture
