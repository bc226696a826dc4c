// Differences that a mean hides: a slow rank, a slow group, and bimodal iteration times.

#include <fmt/format.h>

#include "programs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class UnevenSpeed : public FakeGpuTest {
protected:
    Report timed(const std::string& settings, const std::string& command) const {
        return run(fmt::format("FAKE_GPU_VIRTUAL_CLOCK=1 {} with-fake-gpus --gpus 4 {}", settings, command));
    }

    /// Rank 3 takes ten times as long: 1 GB/s, where the mean time gives 3.08.
    Report with_a_slow_rank(const std::string& flags, const std::string& settings = "") const {
        return timed("FAKE_NCCL_DELAY_US=10,100@3 " + settings, "broadcast_test --size 100000 -n 2 " + flags);
    }
};

TEST_F(UnevenSpeed, LimitsJudgeTheSlowestRankWhicheverTimeIsPrinted) {
    for (const char* flags : {"-a 0", "-a 1", "-a 2", "-a 3", "--duration 0.01"}) {
        const Report report = with_a_slow_rank(fmt::format("{} --min-busbw 2 --max-latency 50", flags));
        EXPECT_TRUE(ends_as(report, "SLOW")) << flags;
        EXPECT_THAT(report.findings(), ElementsAre(StartsWith("busbw is 1 GB/s"), StartsWith("latency is 100 us")));
    }
    EXPECT_TRUE(ends_as(with_a_slow_rank("--min-busbw 0.99 --max-latency 101"), "PASS"));
}

TEST_F(UnevenSpeed, TheVariableOfNcclTestsStillJudgesThePrintedAverage) {
    EXPECT_TRUE(ends_as(with_a_slow_rank("", "NCCL_TESTS_MIN_BW=3"), "PASS"));
    EXPECT_TRUE(ends_as(with_a_slow_rank("-a 3", "NCCL_TESTS_MIN_BW=3"), "SLOW"));
}

TEST_F(UnevenSpeed, AGroupIsJudgedAndReportedByItsSlowestRank) {
    const Report report = with_a_slow_rank("--split /2 --min-busbw 1.5");

    EXPECT_TRUE(ends_as(report, "SLOW"));
    EXPECT_THAT(report.findings(),
                ElementsAre(StartsWith(fmt::format("in group 1 (ranks 2-3 on {}), busbw is 1 GB/s", host()))));
    EXPECT_THAT(run("rollcall report --format md").out, HasSubstr("| 1 GB/s (at 97.66 KiB) | missed"));
    EXPECT_THAT(run("rollcall export --format junit").out, HasSubstr("group 1: busbw 1 GB/s at 97.66 KiB (missed)"));
}

TEST_F(UnevenSpeed, ASlowGroupIsNotedByTheTestByShowAndByTheReport) {
    const std::string note = fmt::format("group 1 (ranks 2-3 on {}) is far slower", host());
    const Report report = with_a_slow_rank("--split /2");

    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.notes(), Contains(StartsWith(note)).Times(1));
    EXPECT_EQ(run("rollcall show last").notes(), report.notes());
    EXPECT_THAT(run("rollcall report --format json").out, HasSubstr(note));
    EXPECT_THAT(with_a_slow_rank("").out, Not(HasSubstr("far slower")));
}

TEST_F(UnevenSpeed, BimodalIterationsGetOneNoteAndAnOutlierGetsNone) {
    const auto with_slow_calls = [&](int count) {
        return timed(
            fmt::format("FAKE_NCCL_DELAY_US=100 FAKE_NCCL_FAULT=slow,us=400,bytes=1024,after=8,times={}", count),
            "allreduce_test -b 512 -e 1K --placement out -I 1");
    };
    const Report report = with_slow_calls(10);
    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.notes(), Contains(AllOf(StartsWith("iteration times are bimodal in 1 of 2 rows"),
                                               HasSubstr("10 of 20 iterations took about 500 us")))
                                    .Times(1));
    EXPECT_THAT(with_slow_calls(1).out, Not(HasSubstr("bimodal")));
}

}  // namespace
}  // namespace rollcall::testing
