// Compares the printed time with a known one. The stand-in's virtual clock is exact. A real delay gives a lower bound,
// and the wall time of the command gives an upper bound that no load on the machine can break.

#include <fmt/format.h>

#include "core/stopwatch.hpp"
#include "programs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::MatchesRegex;
using ::testing::SizeIs;

/// Expects the time of one of `calls` calls to be at least `delay_us`, and all of them to fit in the time since
/// `start`.
void expect_time_of_one_call(const Report& report, int calls, double delay_us, const Stopwatch& start) {
    const double wall_us = start.elapsed_us();
    ASSERT_TRUE(ends_as(report, "PASS"));
    const double time_us = std::stod(report.lines.at(0).out.time_us);
    EXPECT_GT(time_us, 0) << report;
    EXPECT_GE(time_us, delay_us) << report;
    EXPECT_LT(time_us * calls, wall_us) << report;
}

class KnownTime : public FakeGpuTest {
protected:
    Report timed(const std::string& flags, const std::string& settings) const {
        Report report =
            on_fake_gpus(2, "all_reduce_perf --size 10000 -n 4 " + flags, "FAKE_GPU_VIRTUAL_CLOCK=1 " + settings);
        EXPECT_TRUE(ends_as(report, "PASS"));
        return report;
    }
};

TEST_F(KnownTime, IsPrintedInEveryTimingMode) {
    for (const char* flags : {"", "-z 1", "-z 2", "-z 3", "-m 3", "-m 3 -z 3 -I 1", "-G 1", "-G 5 -m 2 -g 2", "-I 1",
                              "-I 1 -z 1 -m 2", "-t 2 -p 1", "-y 1 -w 7", "-N 2 -R 1", "--split 'MOD 2' -g 2"}) {
        const Report report = timed(flags, "FAKE_NCCL_DELAY_US=250");
        ASSERT_FALSE(report.lines.empty()) << flags;
        for (const Line& line : report.lines) {
            EXPECT_EQ(line.out.time_us + " " + line.in.time_us + " " + line.out.algbw, "250.00 250.00 0.04") << flags;
        }
    }
}

TEST_F(KnownTime, IsAveragedOverRanksAsAsked) {
    for (const auto& [average, time] : {std::pair(0, "200.00"), {1, "300.00"}, {2, "100.00"}, {3, "700.00"}}) {
        EXPECT_EQ(
            timed(fmt::format("-t 2 -a {}", average), "FAKE_NCCL_DELAY_US=200,100@1,700@3").lines.at(0).out.time_us,
            time);
    }
}

TEST_F(KnownTime, ShowsInTheIterationThatTookIt) {
    // After the warm-up, rank 1's iterations take 500, 100, 100 and 100 us.
    const std::string fault = "FAKE_NCCL_DELAY_US=100 FAKE_NCCL_FAULT=slow,us=400,rank=1,after=1,times=1";
    for (const char* mode : {"-z 0", "-z 3"}) {
        const Line all = timed(fmt::format("{} -I 1", mode), fault).lines.at(0);
        EXPECT_EQ(all.out.time_us, "150.00");
        EXPECT_THAT(all.out.per_iteration, ElementsAre("100.00", "500.00", "500.00", "86.60"));
        EXPECT_THAT(all.in.per_iteration, ElementsAre("100.00", "100.00", "100.00", "0.00"));
    }
    const Line later = timed("--per_iter_timing 1 --per_iter_skip 1", fault).lines.at(0);
    EXPECT_EQ(later.out.time_us, "150.00");
    EXPECT_THAT(later.out.per_iteration, ElementsAre("100.00", "100.00", "100.00", "0.00"));
}

TEST_F(KnownTime, IsCpuTimeOnlyWhereTheHostWaitsForIt) {
    // A virtual day passes on the stream, and none on the host.
    const Report queued = timed("--report_cputime 1", "FAKE_NCCL_DELAY_US=86400000000");
    EXPECT_LT(std::stod(queued.lines.at(0).out.time_us), 86400e6);
    EXPECT_THAT(queued.after("#       size"), ElementsAre(MatchesRegex(".*cputime.*cputime.*")));

    for (const char* mode : {"-z 1", "-z 2", "-z 3"}) {
        const std::string command = fmt::format("all_reduce_perf --size 1K -w 0 -n 6 --placement out -C 1 {}", mode);
        const Stopwatch start;
        expect_time_of_one_call(on_fake_gpus(1, command, "FAKE_NCCL_DELAY_US=200000"), 6, 200000, start);
    }
}

using MpiTime = ProgramTest;

// Each mode times 6 calls. They take most of the command's time, so a time that is twice too long exceeds the bound.
TEST_F(MpiTime, IsThatOfOneCallInEveryMode) {
    for (const char* flags : {"-n 6", "-n 6 -z 1", "-n 6 -z 2", "-n 6 -z 3", "-n 6 -z 3 -C 1 -o avg", "-n 3 -m 2 -z 3",
                              "-n 2 -m 3", "-n 6 -I 1 -C 1"}) {
        SCOPED_TRACE(flags);
        const std::string command = fmt::format("all_reduce_perf --size 1K -w 0 -a 3 -u 1 --placement out {}", flags);
        const Stopwatch start;
        expect_time_of_one_call(on_mpi(2, command, mpi_fault("delay 1 1024 250000")), 6, 250000, start);
    }
}

TEST_F(MpiTime, IncludesEveryPieceOfASingleCall) {
    // A mulsum goes in pieces of 16 MiB.
    const Stopwatch start;
    const Report report = on_mpi(1, "allreduce_test --size 32M -o mulsum -n 1 -w 0 -c 0 --placement out -z 3",
                                 mpi_fault("delay 0 16777216 200000"));
    expect_time_of_one_call(report, 1, 400000, start);
}

// These collectives each read the clock in their own code. If one missed a reading, its time would be zero, negative or
// as long as the machine has been up.
TEST_F(MpiTime, IsMeasuredForEachKindOfSingleCall) {
    for (const char* test : {"reduce_test", "reducescatter_test", "sendrecv_test"}) {
        const Stopwatch start;
        expect_time_of_one_call(on_mpi(2, fmt::format("{} --size 1M -n 1 -a 2 --placement out -z 3", test)), 1, 0,
                                start);
    }
}

// The barrier is delayed so much that a slow call cannot be mistaken for it.
TEST_F(MpiTime, IncludesTheBarrierOnlyInBlockingMode1) {
    for (const int mode : {1, 2, 3}) {
        const Report report = on_mpi(1, fmt::format("all_reduce_perf --size 8 -n 2 --placement out -z {}", mode),
                                     mpi_fault("delay-barrier 200000"));
        ASSERT_THAT(report.lines, SizeIs(1));
        EXPECT_EQ(std::stod(report.lines[0].out.time_us) >= 200000, mode == 1) << report;
    }
}

}  // namespace
}  // namespace rollcall::testing
