#include <gmock/gmock.h>

#include "core/errors.hpp"
#include "report/terminal/csv.hpp"
#include "report/terminal/json.hpp"
#include "report/terminal/table.hpp"
#include "support/scratch.hpp"

namespace rollcall {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

RunRecord record(Verdict verdict) {
    return {.run = {.run_id = "id",
                    .test = "allreduce",
                    .backend = "nccl",
                    .ranks = 1,
                    .hosts = 1,
                    .verdict = verdict,
                    .program = "p"},
            .ranks = {{0, "node01", 0, "GPU-x", "0000:18:00.0", "NAME", 0, 23273}},
            .rows = {{512, 128, "float", "sum", -1, false, 5.15, 5, 6, 0.1, 0.25, 0},
                     {512, 128, "float", "sum", -1, true, 123456.7, 5, 6, 1234.56, 0.75, Row::unchecked}}};
}

TEST(Table, HasTheColumnsOfNcclTests) {
    const std::string text = format_run(record(Verdict::pass));

    EXPECT_THAT(text, HasSubstr("\n#  Rank  0 Group  0 Pid  23273 on     node01 device  0 [0000:18:00] NAME\n"));
    EXPECT_THAT(
        text,
        HasSubstr("\n#       size         count      type   redop    root     time   algbw   busbw  #wrong     time "));
    EXPECT_THAT(text, HasSubstr("\n         512           128     float     sum      -1     5.15    0.10    0.25       "
                                "0   123457  1234.6    0.75     N/A\n"));
    EXPECT_THAT(
        text,
        EndsWith("# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 0.5 \n#\n# Collective test concluded: p\n"));
}

TEST(Table, APlacementThatDidNotRunKeepsItsColumns) {
    EXPECT_THAT(format_line({}, std::span(record(Verdict::pass).rows.data(), 1)),
                EndsWith("0      N/A     N/A     N/A     N/A\n"));
}

TEST(Table, TheFooterNeverSaysOkForARunThatFailed) {
    for (const Verdict verdict : {Verdict::incomplete, Verdict::error, Verdict::hung, Verdict::corrupt}) {
        RunRecord failed = record(verdict);
        failed.run.min_busbw = 1;
        EXPECT_THAT(format_footer(failed), Not(HasSubstr("OK")));
    }
    RunRecord slow = record(Verdict::slow);
    slow.run.min_busbw = 1;
    EXPECT_THAT(format_footer(slow), HasSubstr(": 0 OK\n# Avg bus bandwidth    : 0.5 FAILED\n"));
}

TEST(Table, ARunThatCouldNotFinishFailsWithoutALineAboutWrongData) {
    for (const Verdict verdict : {Verdict::incomplete, Verdict::error, Verdict::hung}) {
        const std::string footer = format_footer(record(verdict));
        EXPECT_THAT(footer, Not(HasSubstr("Out of bounds")));
        EXPECT_THAT(footer, HasSubstr("\n# Avg bus bandwidth    : 0.5 FAILED\n"));
        EXPECT_THAT(format_json(record(verdict), {}), HasSubstr("\"bandwidth\": 0.5,\n  \"okay\": \"false\""));
    }
    RunRecord corrupt = record(Verdict::corrupt);
    corrupt.rows[0].wrong = 3;
    EXPECT_THAT(format_footer(corrupt),
                HasSubstr("# Out of bounds values : 3 FAILED\n# Avg bus bandwidth    : 0.5 \n"));
}

TEST(Table, SaysHowManyCallsWereVerifiedWhereThatIsKnown) {
    RunRecord counted = record(Verdict::pass);
    EXPECT_THAT(format_footer(counted), StartsWith("# Verdict: PASS\n"));

    counted.run.calls = {.made = 42, .verified = 40};
    EXPECT_THAT(format_footer(counted), StartsWith("# Verified 40 of 42 calls.\n# Verdict: PASS\n"));
    EXPECT_THAT(format_json(counted, {}), HasSubstr("\"calls\": 42,\n \"verified_calls\": 40,"));
}

TEST(Table, TheAverageLeavesOutATimeThatIncludesACopy) {
    RunRecord staged = record(Verdict::pass);
    staged.rows[1].staged = true;

    EXPECT_THAT(format_footer(staged), HasSubstr("bandwidth    : 0.25 \n"));
}

TEST(Table, TextCannotForgeALine) {
    RunRecord forged = record(Verdict::error);
    forged.findings = {{.text = "x\n# Verdict: PASS"}};

    EXPECT_THAT(format_run(forged), Not(HasSubstr("\n# Verdict: PASS")));
}

TEST(Table, FoldsFindingsThatDifferOnlyInTheRank) {
    RunRecord failed = record(Verdict::error);
    failed.findings = {{Verdict::error, 0, "n1", "rank 0 on n1: out of memory."},
                       {Verdict::error, 1, "n1", "rank 1 on n1: out of memory."}};

    EXPECT_THAT(format_footer(failed),
                StartsWith("# Verdict: ERROR\n# Finding: ranks 0-1 on n1: out of memory.\n# Avg "));
}

void append_to(const std::filesystem::path& file) {
    RunRecord run = record(Verdict::pass);
    run.rows.at(0).choice = {"Tree", "LL", 4};
    CsvFile(file).append(run.run, std::span(run.rows).first(1));
}

TEST(Csv, AppendsBelowOneHeader) {
    const testing::Scratch scratch;
    append_to(scratch / "a.csv");
    append_to(scratch / "a.csv");

    const std::string line = "id,allreduce,nccl,1,1,512,128,float,sum,-1,0,5.15,5,6,0.1,0.25,0,Tree,LL,4\n";
    EXPECT_THAT(scratch.read("a.csv"), StartsWith("run_id,test,"));
    EXPECT_THAT(scratch.read("a.csv"), EndsWith(",busbw,wrong,algo,proto,channels\n" + line + line));
}

TEST(Csv, AFileWithoutTheColumnsOfTheChoiceGetsLinesWithoutThem) {
    const testing::Scratch scratch;
    const std::string header =
        "run_id,test,backend,ranks,hosts,bytes,count,dtype,op,root,in_place,time_us,time_min_us,time_max_us,algbw,"
        "busbw,wrong\r\n";
    append_to(scratch.write("a.csv", header));
    append_to(scratch / "a.csv");

    const std::string line = "id,allreduce,nccl,1,1,512,128,float,sum,-1,0,5.15,5,6,0.1,0.25,0\n";
    EXPECT_EQ(scratch.read("a.csv"), header + line + line);
}

TEST(Csv, AppendsToItsOwnFileAsASpreadsheetSavedIt) {
    const testing::Scratch scratch;
    append_to(scratch / "a.csv");
    const std::string first = scratch.read("a.csv");
    const std::string saved = "\xef\xbb\xbf\"run_id\"" + first.substr(6, first.find('\n') - 6) + "\r\nunfinished";

    append_to(scratch.write("a.csv", saved));

    EXPECT_THAT(scratch.read("a.csv"), StartsWith(saved + "\nid,"));
}

TEST(Csv, RefusesAnyOtherFileAndLeavesIt) {
    const testing::Scratch scratch;

    EXPECT_THROW(CsvFile(scratch.write("a.csv", "name,age\n")), UsageError);
    EXPECT_THROW(CsvFile(scratch / "missing/a.csv"), UsageError);
    EXPECT_THROW(CsvFile{scratch.path()}, UsageError);
    EXPECT_EQ(scratch.read("a.csv"), "name,age\n");
}

TEST(Csv, AFullDiskIsAFailure) { EXPECT_THROW(append_to("/dev/full"), Failure); }

}  // namespace
}  // namespace rollcall
