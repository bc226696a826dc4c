#include <fmt/format.h>

#include "programs.hpp"
#include "support/stored_runs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

using Baselines = ProgramTest;

auto blames_only(const std::string& change) {
    return ::testing::ContainsRegex("Check what changed: " + change + R"(\. If the slowdown is expected)");
}

/// On the stand-in's own clock, every call takes just `delay_us`.
class GpuBaselines : public FakeGpuTest {
protected:
    Report timed(int delay_us, const std::string& command, const std::string& settings = "") const {
        return run(
            fmt::format("FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US={} {} with-fake-gpus --gpus 2 {} -e 32 -n 2",
                        delay_us, settings, command));
    }

    /// Runs the command that the only finding offers.
    Report accept_as_told(const Report& report) const {
        const std::string finding = report.findings().at(0);
        const std::size_t start = finding.find('`') + 1;
        return run(finding.substr(start, finding.rfind('`') - start));
    }
};

TEST_F(GpuBaselines, TheResultsFileIsItsOwnBaselineAndARegressionNeverJoinsIt) {
    const std::string judged = "allreduce_test --baseline results.h5";
    ASSERT_TRUE(ends_as(timed(100, "allreduce_test"), "PASS"));
    ASSERT_TRUE(ends_as(timed(900, "broadcast_test"), "PASS"));

    const Report repeat = timed(100, judged);
    EXPECT_TRUE(ends_as(repeat, "PASS"));
    EXPECT_THAT(repeat.notes(), Contains("speed was compared with 1 run in results.h5."));
    EXPECT_THAT(repeat.notes(), Not(Contains(HasSubstr("not judged"))));
    EXPECT_THAT(repeat.after("# Avg bus bandwidth"), ElementsAre(EndsWith(" OK")));

    for (int again = 0; again < 2; ++again) {
        const Report slow = timed(130, judged, "NCCL_PROTO=LL");
        EXPECT_TRUE(ends_as(slow, "SLOW"));
        EXPECT_THAT(slow.findings(), ElementsAre(AllOf(HasSubstr("at 8 B, 16 B and 32 B"), HasSubstr("+30.0%"),
                                                       blames_only("NCCL_PROTO was unset and is LL"))));
        EXPECT_THAT(slow.notes(), Contains(HasSubstr("compared with 2 runs")));
        EXPECT_THAT(slow.after("# Avg bus bandwidth"), ElementsAre(EndsWith(" FAILED")));
    }
    EXPECT_TRUE(ends_as(timed(130, judged + " --placement out"), "INCOMPLETE"));
    EXPECT_TRUE(ends_as(timed(130, judged + " --tolerance 40"), "PASS"));

    const auto file = scratch / "results.h5";
    EXPECT_THAT(read_run(file, list_runs(file).at(5).run_id).facts,
                Contains(FieldsAre("", "baseline.verdict", "SLOW")));
    EXPECT_THAT(read_run(file, list_runs(file).back().run_id).facts,
                AllOf(Contains(FieldsAre("", "baseline", EndsWith("/results.h5"))),
                      Contains(FieldsAre("", "baseline.verdict", "PASS")),
                      Contains(FieldsAre("", "baseline.tolerance_percent", "40"))));
}

TEST_F(GpuBaselines, ARegressionThatJoinedTheBaselineIsReportedUntilItIsAccepted) {
    for (const int delay_us : {100, 101, 100, 140, 140, 140, 140}) timed(delay_us, "allreduce_test");
    const std::string judged = "allreduce_test --baseline results.h5";

    const Report slow = timed(140, judged);
    ASSERT_TRUE(ends_as(slow, "SLOW"));
    EXPECT_THAT(slow.findings(),
                ElementsAre(HasSubstr("began with run " + list_runs(scratch / "results.h5").at(3).run_id)));
    EXPECT_EQ(run("rollcall compare results.h5 last").exit_code, 1);

    EXPECT_THAT(accept_as_told(slow).out, HasSubstr("has 5 runs"));
    EXPECT_EQ(run("rollcall compare results.h5 last").exit_code, 0);
    EXPECT_TRUE(ends_as(timed(140, judged), "PASS"));
    EXPECT_TRUE(ends_as(timed(180, judged), "SLOW"));
}

TEST_F(GpuBaselines, AnUnclearSlowdownIsConfirmedByAnotherRunAndAcceptedInAnotherFile) {
    timed(100, "allreduce_test --results 'my baseline.h5'");
    const Report unclear = timed(120, "allreduce_test --baseline 'my baseline.h5' --results 'my baseline.h5'");
    EXPECT_TRUE(ends_as(unclear, "INCOMPLETE"));
    EXPECT_THAT(unclear.findings(), ElementsAre(HasSubstr("4 more new runs")));

    const std::string judged = "allreduce_test --baseline 'my baseline.h5'";
    const Report again = timed(120, judged);
    ASSERT_TRUE(ends_as(again, "SLOW"));
    EXPECT_THAT(accept_as_told(again).out, HasSubstr("has 1 run"));
    EXPECT_TRUE(ends_as(timed(120, judged + " --results 'my baseline.h5'"), "PASS"));

    const Report slower = timed(150, judged);
    ASSERT_TRUE(ends_as(slower, "SLOW"));
    EXPECT_THAT(accept_as_told(slower).out, HasSubstr("In my baseline.h5, "));
    EXPECT_TRUE(ends_as(timed(150, judged), "PASS"));
    EXPECT_TRUE(ends_as(timed(180, judged), "INCOMPLETE"));
    EXPECT_TRUE(ends_as(timed(180, judged + " --max-latency 1"), "SLOW")) << "an unclear result must not hide SLOW";
}

TEST_F(GpuBaselines, GpuDirectRdmaWasOnAndIsOff) {
    scratch.write("host", "echo host$OMPI_COMM_WORLD_RANK >/proc/sys/kernel/hostname && exec \"$@\"");
    if (run("unshare -Ur unshare -u sh host true").exit_code != 0) GTEST_SKIP() << "namespaces cannot be made here";
    const auto across_hosts = [&](int gdr, int delay_us, const char* flags) {
        return run(
            fmt::format("FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_NET=IB FAKE_NCCL_GDR={} FAKE_NCCL_DELAY_US={} unshare -Ur "
                        "with-fake-gpus --gpus 2 mpirun -np 2 unshare -u sh host allreduce_test --size 1K -n 2 {}",
                        gdr, delay_us, flags));
    };
    for (int again = 0; again < 2; ++again) ASSERT_TRUE(ends_as(across_hosts(1, 100, "--results good.h5"), "PASS"));

    const Report report = across_hosts(0, 200, "--baseline good.h5");
    EXPECT_TRUE(ends_as(report, "SLOW"));
    EXPECT_THAT(report.findings(), ElementsAre(blames_only("GPUDirect RDMA was on and is off")));
}

TEST_F(Baselines, NoMatchingRunIsIncomplete) {
    ASSERT_TRUE(ends_as(run("allreduce_test --backend mpi --size 8 --results one.h5"), "PASS"));

    const Report report = on_mpi(2, "allreduce_test --size 8 --baseline one.h5");
    EXPECT_TRUE(ends_as(report, "INCOMPLETE"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("has no run of allreduce on 2 ranks")));
}

TEST_F(Baselines, ABadBaselineIsRefusedBeforeAnythingIsMeasured) {
    scratch.write("notes.txt", "no results");
    scratch.write("empty.h5", "");
    const std::pair<const char*, const char*> cases[] = {{"--baseline gone.h5", "gone.h5: there is no such file"},
                                                         {"--baseline notes.txt", "not an HDF5 file"},
                                                         {"--baseline empty.h5", "holds no runs"},
                                                         {"--tolerance 5", "needs --baseline"},
                                                         {"--baseline empty.h5 --tolerance ten", "not a percentage"}};
    for (const auto& [flags, cause] : cases) {
        const Report report = run(fmt::format("allreduce_test --backend mpi --size 8 {}", flags));
        EXPECT_EQ(report.exit_code, 2) << report;
        EXPECT_THAT(report.err, HasSubstr(cause));
        EXPECT_THAT(report.out, IsEmpty());
    }
    EXPECT_THAT(scratch.names(), Not(Contains("results.h5")));
}

}  // namespace
}  // namespace rollcall::testing
