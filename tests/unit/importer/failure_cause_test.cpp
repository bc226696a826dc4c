#include <gmock/gmock.h>

#include "log_fixture.hpp"

namespace rollcall::fixture {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

const std::string trace = " .. ash pid 100: Test failure a.cu:2\n";
const std::string refusal = "Invalid number of GPUs: 16 requested but only 8 were found.\n";

std::string finding_in(const std::string& text) { return only_run(text).findings.at(0).text; }

TEST(FailureCause, IsQuotedWhereverTheStandardErrorLanded) {
    const std::string advice = "Please check the number of processes.\n";
    const std::string logs[] = {settings() + refusal + advice + refusal + advice + trace,
                                refusal + advice + settings() + trace, settings() + trace + refusal + advice,
                                prefixed("0: ", settings()) + prefixed("1: ", refusal + trace)};
    for (const std::string& text : logs) {
        EXPECT_EQ(finding_in(text),
                  "ash reported: Test failure a.cu:2. The log also says: \"Invalid number of GPUs: 16 requested but "
                  "only 8 were found.\".");
    }
}

TEST(FailureCause, IsTheLineBeforeTheTraceIfNoLineHasAKnownWording) {
    EXPECT_THAT(finding_in(head() + "hello\nthe widget is too small\n" + trace),
                EndsWith("says: \"the widget is too small\"."));
}

TEST(FailureCause, IncludesNcclsWarningUnlessTheFailureHoldsIt) {
    const std::string warning = "7elm:101:101 [0] a.cc:3 NCCL WARN Call to ibv_reg_mr failed\n";
    EXPECT_THAT(finding_in(head() + warning + "ash: Test NCCL failure a.cu:1 'system error'\n"),
                EndsWith("NCCL warned on 7elm: \"Call to ibv_reg_mr failed\"."));
    EXPECT_THAT(finding_in(head() + warning + "7elm: Test NCCL failure a.cu:1 'x / Call to ibv_reg_mr failed'\n"),
                Not(HasSubstr("warned")));
}

TEST(FailureCause, OfARunThatWasCutOffIsWhatFollowsItsLastRow) {
    const std::string text = head() + "an early error\n" + row(1024) + "srun: error: ash: task 0: Out Of Memory\n";
    EXPECT_EQ(only_run(text).run.verdict, Verdict::incomplete);
    EXPECT_THAT(finding_in(text), EndsWith("says: \"srun: error: ash: task 0: Out Of Memory\"."));
}

TEST(FailureCause, ChangesNeitherAPassNorARunsId) {
    EXPECT_THAT(only_run(refusal + head() + rows() + "an error elsewhere\n" + foot()).findings, IsEmpty());
    EXPECT_EQ(only_run(head() + refusal + trace).run.run_id, only_run(head() + trace).run.run_id);
}

TEST(FailureCause, IsShortAndHoldsNoSecret) {
    EXPECT_LT(finding_in(head() + "error " + std::string(9000, 'x') + "\n" + trace).size(), 400U);
    EXPECT_THAT(finding_in(head() + "+ report --on-error --key hush\n" + trace), Not(HasSubstr("hush")));
    EXPECT_THAT(finding_in(head() + "error: api_token=hush\n" + trace), HasSubstr("api_token=REDACTED"));
}

TEST(FailureCause, IsNotAddedToTheFindingsOfRollcallsOwnTable) {
    const TestLog log = read(head() + "an error\n# Verdict: HUNG\n# Finding: rank 1 stopped.\n" +
                             "# Avg bus bandwidth    : 0 FAILED\n#\n# Collective test concluded: all_reduce_perf\n");
    EXPECT_EQ(log.runs.at(0).findings, (std::vector<Finding>{{Verdict::hung, -1, "", "rank 1 stopped."}}));
    EXPECT_EQ(log.unused.total(), 1);
}

}  // namespace
}  // namespace rollcall::fixture
