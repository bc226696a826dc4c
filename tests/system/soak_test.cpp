#include <fmt/format.h>

#include "programs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Le;
using ::testing::Not;
using ::testing::SizeIs;

using SoakOnGpus = FakeGpuTest;
using Soak = ProgramTest;

TEST_F(Soak, StoresARowForEachSummaryAndRunsItsWholeTime) {
    const Report report =
        run("start=$(date +%s%N); mpirun -np 2 allreduce_test --backend mpi -e 16 --check-every --duration 1s "
            "--summary-every 0.4s && (($(date +%s%N) - start > 1000000000))");

    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.lines, SizeIs(AllOf(::testing::Ge(2U), Le(6U))));
    EXPECT_THAT(report.after("#   summary "), SizeIs(2 * report.lines.size()));
    EXPECT_EQ(run("rollcall show --run last").after("#   summary "), report.after("#   summary "));
    EXPECT_THAT(report.err, Not(HasSubstr("soaking")));
}

TEST_F(Soak, RunsEveryPointOnceHoweverShortItIs) {
    const Report report =
        on_mpi(2, "reduce_test -e 16 -o all -r all --duration 0.000001 --summary-every 1h --min-busbw 1e9");

    EXPECT_THAT(report.lines, SizeIs(24));
    EXPECT_THAT(report.findings(), SizeIs(12));
}

TEST_F(Soak, ShowsItsProgressOnATerminal) {
    EXPECT_THAT(run("script -qec 'allreduce_test --backend mpi -e 8 --duration 0:00:01' /dev/null </dev/null").out,
                HasSubstr("of 0:00:01, 0 wrong"));
}

TEST_F(Soak, KeepsThePeriodThatASignalCutsShort) {
    // The fault's finding causes an early summary, which shows that the soak is under way.
    const Report report =
        run(mpi_fault("flip 0 8 0 21") +
            " allreduce_test --backend mpi -e 16 --duration 8h >log & "
            "until grep -q Seen log; do sleep 0.05; done; sleep 0.3; kill $!; wait $!; code=$?; cat log; exit $code");

    EXPECT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_THAT(report.after("# Seen: "), ElementsAre(HasSubstr("1 flipped bit")));
    EXPECT_THAT(run("rollcall show --run last").lines, SizeIs(3));
}

TEST_F(SoakOnGpus, OneSlowIterationChangesTheWorstTimeButNotTheMedian) {
    const Report slow =
        on_fake_gpus(1, "allreduce_test -g 1 --size 8 -n 4 --placement out --duration 1 --summary-every 1h",
                     "FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=100 FAKE_NCCL_FAULT=slow,us=900,after=2,times=1");

    ASSERT_TRUE(ends_as(slow, "PASS"));
    EXPECT_THAT(slow.after("#   summary 1, out of place: "),
                ElementsAre(AllOf(HasSubstr("p50 100.0"), EndsWith("worst 1000.00 us, drift +0.0%"))));
}

TEST_F(SoakOnGpus, AFaultThatRecursIsAlwaysCountedButReportedOnly16Times) {
    for (const std::string repeats : {"-b 64 -e 1K -i 64 --duration 0.3", "--size 64 -N 20"}) {
        const Report report = on_fake_gpus(1, "allreduce_test -g 2 -n 1 --check-every " + repeats,
                                           "FAKE_NCCL_FAULT=flip,rank=1,offset=8");

        EXPECT_TRUE(ends_as(report, "CORRUPT"));
        EXPECT_THAT(report.findings(), AllOf(SizeIs(16), Each(HasSubstr("rank 1 on"))));
        EXPECT_GE(std::stoi(report.after("# Out of bounds values : ").at(0)), 32);
    }
}

}  // namespace
}  // namespace rollcall::testing
