// A matrix whose layouts have fewer hosts than there are.

#include <fmt/format.h>

#include "hosts_by_ssh.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class MatrixOfGroups : public HostsBySsh {
protected:
    /// Five hosts. A call takes 100 us, unless `settings` say otherwise.
    Report matrix(const std::string& layout, const std::string& settings) const {
        scratch.write("m.yaml",
                      fmt::format("sizes: 4K\nflags: -n 2 -w 1\ntests: [allreduce]\nlayouts: [{}]\n", layout));
        return run(fmt::format(
            "FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=100 FAKE_NCCL_NET=IB FAKE_NCCL_GDR=1 {} unshare -Urnm sh site "
            "with-fake-gpus --gpus 2 rollcall matrix m.yaml --hosts 'n[1-5]' --launcher ssh --scratch-dir \"$PWD\" "
            "--no-preflight --format json",
            settings));
    }

    std::string json() const { return run("cat reports/*.json").out; }

    std::string statuses() const { return HostsBySsh::statuses("reports/*.h5"); }
};

TEST_F(MatrixOfGroups, HealthyHostsAreAllCoveredAndGood) {
    const Report report = matrix("{nodes: 2, gpus_per_node: 1}", "");

    EXPECT_EQ(report.exit_code, 0) << report;
    EXPECT_THAT(report.after("[1/1] "),
                ElementsAre(HasSubstr(", in 2 groups side by side: PASS"), HasSubstr(", for n5: PASS")));
    EXPECT_THAT(json(), HasSubstr(R"("uncovered_hosts":[])"));
    EXPECT_EQ(statuses(), "ggggg");
}

TEST_F(MatrixOfGroups, ASlowGroupIsNamedWithoutALimit) {
    const Report report = matrix("{nodes: 2, gpus_per_node: 1}", "FAKE_NCCL_FAULT=slow,host=n4,us=50");

    EXPECT_EQ(report.exit_code, 1) << report;
    EXPECT_THAT(report.after("    group "), ElementsAre(HasSubstr("on n3 and n4) is 33% slower than the other")));
    EXPECT_EQ(statuses(), "gguug");
}

TEST_F(MatrixOfGroups, ASlowHostThatIsLeftOverIsFound) {
    const Report report = matrix("{nodes: 2, gpus_per_node: 1}", "FAKE_NCCL_FAULT=slow,host=n5,us=50");

    EXPECT_EQ(report.exit_code, 1) << report;
    EXPECT_THAT(report.after("    group "), ElementsAre(HasSubstr("on n4 and n5) is 33% slower than the other")));
}

TEST_F(MatrixOfGroups, AGroupThatIsSlowOnlyAtFirstIsMeasuredAgainAndPasses) {
    const Report report = matrix("{nodes: 1}", "FAKE_NCCL_FAULT=slow,host=n2,us=500,bytes=4096,times=8");

    EXPECT_EQ(report.exit_code, 0) << report;
    EXPECT_EQ(run("grep -c ' float ' reports/*.logs/001-*").out, "2\n");
}

TEST_F(MatrixOfGroups, ASlowHostAloneIsBadButOneWithOtherGpusIsNot) {
    const Report report = matrix(
        "{nodes: 1}", "FAKE_ON_HOSTS='n2:FAKE_NCCL_DELAY_US=200 n5:FAKE_NCCL_DELAY_US=300 n5:FAKE_GPU_NAME=Older'");

    EXPECT_EQ(report.exit_code, 1) << report;
    EXPECT_THAT(report.after("    group "), ElementsAre(HasSubstr("on n2) is 50% slower than the other")));
    EXPECT_EQ(statuses(), "gbggg");
}

TEST_F(MatrixOfGroups, EachGroupIsHeldToTheLimitAndACasesOwnSplitDividesEachGroup) {
    const Report report = matrix("{nodes: 2, flags: --split rail, tests: {allreduce: {min_busbw: 0.038}}}",
                                 "FAKE_ON_HOSTS=n3:FAKE_NCCL_DELAY_US=100,110@1");

    EXPECT_EQ(report.exit_code, 1) << report;
    EXPECT_THAT(report.after("    in group "),
                ElementsAre(AllOf(StartsWith("3 (ranks 5,7 on n3 and n4)"), HasSubstr("under the limit"))));
}

TEST_F(MatrixOfGroups, AFailureInOneGroupLeavesTheHostsOfItsRunUncovered) {
    const Report report = matrix("{nodes: 2, gpus_per_node: 1}", "FAKE_NCCL_FAULT=error,host=n1");

    EXPECT_EQ(report.exit_code, 4) << report;
    EXPECT_THAT(report.after("    Not covered: "), ElementsAre("n1, n2 and n3"));
    EXPECT_THAT(json(), HasSubstr(R"("uncovered_hosts":["n1","n2","n3"])"));
    EXPECT_THAT(statuses(), EndsWith("uug"));
}

}  // namespace
}  // namespace rollcall::testing
