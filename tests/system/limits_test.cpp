#include <fmt/format.h>

#include "programs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

using Limits = ProgramTest;
using Sizes = ProgramTest;
using GpuMemory = FakeGpuTest;

TEST_F(Limits, TheVerdictDoesNotDependOnWhereTheSweepStarts) {
    // The delay holds 1 MiB to about 0.02 GB/s at most, while the other sizes run at full speed.
    for (const char* start : {"8", "1M"}) {
        const auto with_limit = [&](const char* limit) {
            return on_mpi(2, fmt::format("allreduce_test -b {} -e 1M -n 1 --min-busbw {}", start, limit),
                          mpi_fault("delay 0 1048576 100000"));
        };
        const Report met = with_limit("0.000001");
        EXPECT_TRUE(ends_as(met, "PASS"));
        EXPECT_THAT(met.after("# Avg bus bandwidth"), ElementsAre(EndsWith(" OK")));
        EXPECT_THAT(met.notes(), Not(Contains(HasSubstr("not judged"))));

        const Report missed = with_limit("0.03");
        EXPECT_TRUE(ends_as(missed, "SLOW"));
        EXPECT_THAT(missed.findings(), ElementsAre(HasSubstr("at 1 MiB")));
        EXPECT_THAT(missed.after("# Avg bus bandwidth"), ElementsAre(EndsWith(" FAILED")));
    }
}

TEST_F(Limits, LatencyIsJudgedAtTheSmallestSize) {
    const Report report =
        on_mpi(2, "allreduce_test -b 64 -e 1K -n 1 -a 3 --max-latency 9000", mpi_fault("delay 0 64 10000"));

    EXPECT_TRUE(ends_as(report, "SLOW"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("at 64 B")));
}

TEST_F(Limits, OneRankMeasuresNoLink) {
    const Report report = on_mpi(1, "broadcast_test --size 1K --min-busbw 0.000001");

    EXPECT_TRUE(ends_as(report, "INCOMPLETE"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("one rank measures no link")));
}

TEST_F(Sizes, AnEmptyRowIsPrintedButARunOfOnlyThoseIsIncomplete) {
    const Report only_empty = on_mpi(8, "allgather_test --size 8 --max-latency 0.000001");
    EXPECT_TRUE(ends_as(only_empty, "INCOMPLETE"));
    EXPECT_THAT(only_empty.findings(), ElementsAre(HasSubstr("nothing was tested")));
    EXPECT_EQ(only_empty.lines.at(0).count, 0U);

    const Report mixed = on_mpi(8, "allgather_test -b 8 -e 128 -f 16");
    EXPECT_TRUE(ends_as(mixed, "PASS"));
    EXPECT_EQ(mixed.lines.size(), 2U);
}

TEST_F(Sizes, MoreThanTheHostHoldsIsIncomplete) {
    const Report report = on_mpi(2, "allreduce_test -b 1000T");

    EXPECT_TRUE(ends_as(report, "INCOMPLETE"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("on " + host())));
    EXPECT_THAT(report.lines, IsEmpty());
}

TEST_F(GpuMemory, ASweepThatABusyGpuCutsShortIsIncomplete) {
    const std::string busy = "FAKE_GPU_MEMORY=100000000 FAKE_GPU_BUSY=99000000@1";
    const auto names_the_gpu = AllOf(HasSubstr("rank 1 on " + host()), HasSubstr("another process holds most"));

    const Report shrunk = on_fake_gpus(2, "allreduce_test -n 1", busy);
    EXPECT_TRUE(ends_as(shrunk, "INCOMPLETE"));
    EXPECT_THAT(shrunk.findings(), ElementsAre(AllOf(names_the_gpu, HasSubstr("256 KiB needs"))));

    const Report asked = on_fake_gpus(2, "allreduce_test -n 1 -b 64K -e 1M", busy);
    EXPECT_TRUE(ends_as(asked, "INCOMPLETE"));
    EXPECT_THAT(asked.findings(), ElementsAre(names_the_gpu));
    EXPECT_EQ(asked.lines.size(), 2U);
}

}  // namespace
}  // namespace rollcall::testing
