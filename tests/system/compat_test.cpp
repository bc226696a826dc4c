// The programs under nccl-tests' names.

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "programs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::MatchesRegex;
using ::testing::Not;
using ::testing::SizeIs;

// In the layout of the recorded commands, below.
constexpr const char* own_commands = R"(
{"program":"all_reduce_perf","ranks":2,"env":{},"args":"-b 31M -n 1 -c 0","busbw_over_algbw":1,"rows":[[32505856,8126464,"float","sum",-1],[33554432,8388608,"float","sum",-1]]}
{"program":"reduce_scatter_perf_mpi","ranks":3,"env":{},"args":"-b100 -e 0.5k -f 0x5 -dint64 --op=min","busbw_over_algbw":0.6667,"rows":[[96,4,"int64","min",-1],[480,20,"int64","min",-1]]}
{"program":"alltoallv_perf","ranks":4,"env":{"NCCL_TESTS_ALLTOALLV_SPREAD":"0.5"},"args":"-e 1K","busbw_over_algbw":0.75,"rows":[[1008,64,"float","none",-1]]}
{"program":"scatter_perf","ranks":4,"env":{"NCCL_TESTS_SPLIT":"|1"},"args":"-e 64 -r -1","busbw_over_algbw":0.5,"rows":[[64,8,"float","none",0],[64,8,"float","none",1]]})";

class SameRows : public ProgramTest, public ::testing::WithParamInterface<std::string> {
protected:
    void SetUp() override {
        if (GetParam() == "nccl" && !built_with_cuda) GTEST_SKIP() << "built without CUDA";
    }

    void expect_rows(const nlohmann::json& command) const {
        std::string settings = GetParam() == "mpi" ? "ROLLCALL_BACKEND=mpi" : "";
        for (const auto& [name, value] : command["env"].items())
            settings += fmt::format(" {}='{}'", name, value.get<std::string>());
        const Report report = run(fmt::format(
            "{} {} mpirun -np {} {} {} -J out.json", settings, GetParam() == "mpi" ? "" : "with-fake-gpus",
            command["ranks"].get<int>(), command["program"].get<std::string>(), command["args"].get<std::string>()));
        ASSERT_TRUE(ends_as(report, "PASS"));
        EXPECT_THAT(report.after("# Back end: " + GetParam()), SizeIs(1));

        auto rows = nlohmann::json::array();
        for (const Line& line : report.lines) rows.push_back({line.bytes, line.count, line.type, line.op, line.root});
        EXPECT_EQ(rows.dump(), command["rows"].dump()) << report.command;
        // The table has too few digits for the ratio.
        const auto document = nlohmann::json::parse(scratch.read("out.json"));
        for (const auto& result : document["results"]) {
            for (const char* placement : {"out_of_place", "in_place"}) {
                const double algbw = result[placement]["alg_bw"];
                EXPECT_NEAR(result[placement]["bus_bw"], algbw * command["busbw_over_algbw"].get<double>(),
                            algbw * 1e-4)
                    << report.command;
            }
        }
        std::filesystem::remove(scratch / "out.json");
    }

    int expect_rows_of_each(std::istream&& commands) const {
        int count = 0;
        for (std::string line; std::getline(commands >> std::ws, line); ++count)
            expect_rows(nlohmann::json::parse(line));
        return count;
    }
};

TEST_P(SameRows, AsWorkedOutFromTheRules) { EXPECT_EQ(expect_rows_of_each(std::istringstream(own_commands)), 4); }

TEST_P(SameRows, AsRecordedFromNcclTests) {
    const std::filesystem::path recorded = source_folder / "../shared/nccl-tests-rows.jsonl";
    if (!exists(recorded)) GTEST_SKIP() << recorded << " is not there";
    EXPECT_GT(expect_rows_of_each(std::ifstream(recorded)), 0);
}

INSTANTIATE_TEST_SUITE_P(Compat, SameRows, ::testing::Values("mpi", "nccl"),
                         [](const auto& test) { return test.param; });

using Compat = FakeGpuTest;
using CompatOnMpi = ProgramTest;

TEST_F(Compat, TakesOneGpuAnd32MAndLeavesNoFile) {
    const Report report = run("with-fake-gpus all_gather_perf_mpi -n 1 -w 0");

    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.after("# nThread "),
                ElementsAre("1 nGpus 1 minBytes 33554432 maxBytes 33554432 step: 1048576(bytes) warmup "
                            "iters: 1 iters: 1 agg iters: 1 validation: 1 graph: 0 unalign: 0"));
    EXPECT_THAT(report.after("# Collective test "),
                ElementsAre("starting: all_gather_perf_mpi", "concluded: all_gather_perf_mpi"));
    EXPECT_THAT(scratch.names(), IsEmpty());

    run("ROLLCALL_RESULTS=a.h5 with-fake-gpus all_gather_perf -e 1K; with-fake-gpus all_gather_perf -e 1K --results "
        "b.h5");
    EXPECT_THAT(scratch.names(), ElementsAre("a.h5", "b.h5"));
}

TEST_F(Compat, NeverFallsBackToHostMemory) {
    for (const char* flags : {"", "--backend auto"}) {
        const Report report = run(fmt::format("FAKE_GPU_NO_DRIVER=1 with-fake-gpus all_reduce_perf {}", flags));
        EXPECT_TRUE(ends_as(report, "ERROR"));
        EXPECT_THAT(report.lines, IsEmpty());
    }
}

TEST_F(Compat, LowersAMaximumThatNoIdleGpuCouldHold) {
    const std::string small = "FAKE_GPU_MEMORY=4194304 FAKE_NCCL_MEMORY=500000";
    const Report lowered = on_fake_gpus(2, "all_reduce_perf -b 256K -e 16G -f 2 -n 1", small);
    ASSERT_TRUE(ends_as(lowered, "PASS"));
    EXPECT_EQ(lowered.lines.back().bytes, 512U << 10);
    EXPECT_THAT(lowered.notes(), Contains(HasSubstr("stops at 512 KiB")));

    EXPECT_TRUE(ends_as(on_fake_gpus(2, "all_reduce_perf -b 8M -e 16G -f 2", small), "INCOMPLETE"));
    EXPECT_TRUE(ends_as(on_fake_gpus(2, "allreduce_test -b 256K -e 16G -n 1", small), "INCOMPLETE"));
    const Report busy = on_fake_gpus(2, "all_reduce_perf -b 256K -e 16G -f 2 -n 1", small + " FAKE_GPU_BUSY=1800000@1");
    EXPECT_TRUE(ends_as(busy, "INCOMPLETE"));
    EXPECT_THAT(busy.findings(), ElementsAre(AllOf(HasSubstr("rank 1 on"), HasSubstr("End the process"))));
}

TEST_F(Compat, IgnoresTheSameConflictingFlagsAsNcclTestsWithANote) {
    const Report report = on_fake_gpus(1, "all_reduce_perf -e 1K -G 1 -I 1 -K 2 -z 3");

    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.notes(), AllOf(Contains(HasSubstr("-I 1 is ignored")), Contains(HasSubstr("-K is ignored")),
                                      Contains(HasSubstr("-z 3 is ignored"))));
    EXPECT_THAT(report.lines.at(0).out.per_iteration, IsEmpty());
}

TEST_F(Compat, MinBwAllowsAnAverageThatIsTenPercentLower) {
    // 1 GB/s at the first size, and 3 at the second.
    const auto judged = [&](const char* limit) {
        return on_fake_gpus(2, "all_reduce_perf -b 1000 -e 3000 -f 3",
                            fmt::format("FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=1 NCCL_TESTS_MIN_BW={}", limit));
    };
    const Report met = judged("2.22");
    EXPECT_TRUE(ends_as(met, "PASS"));
    EXPECT_THAT(met.after("# Avg bus bandwidth    : "), ElementsAre("2 OK"));
    const Report missed = judged("2.23");
    EXPECT_TRUE(ends_as(missed, "SLOW"));
    EXPECT_THAT(missed.after("# Avg bus bandwidth    : "), ElementsAre("2 FAILED"));
    EXPECT_THAT(missed.after("# Out of bounds values : "), ElementsAre("0 OK"));
}

TEST_F(Compat, LimitsApplyToCyclesThatAreStoredOnlyAsSummaries) {
    const std::string command = "all_reduce_perf -g 2 -e 8 -n 1 -c 0 -N 2560 ";
    const std::string clock = "FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=10 ";
    const Report late =
        run(clock + "FAKE_NCCL_FAULT=slow,us=5000,after=10101,times=1 with-fake-gpus " + command + "--max-latency 100");

    EXPECT_THAT(late.findings(), ElementsAre(HasSubstr("latency is 5010 us")));
}

// Health checks take the first line that has one of these words.
TEST_F(Compat, NoOtherLineSaysBandwidthOrFailed) {
    const Report report =
        on_fake_gpus(2, "alltoallv_perf -e 1K -z 3 -I 1 -K 1 -M 1 -R 1 -x 1 -y 1 -p 1 -c 0 --split host -J o.json",
                     "NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY=1");
    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_EQ(report.out.find("bandwidth"), report.out.rfind("bandwidth"));
    EXPECT_THAT(report.out, AllOf(Not(HasSubstr("FAILED")), Not(HasSubstr("error"))));
}

TEST_F(CompatOnMpi, CyclesRepeatTheSizesWithinEachRoot) {
    const Report report =
        on_mpi(2, "broadcast_perf -b 1 -e 2 -i 1 -d int8 -r all --run_cycles 2 --report_timestamps 1");

    ASSERT_TRUE(ends_as(report, "PASS"));
    std::string order;
    for (const Line& line : report.lines) order += fmt::format("{}:{} ", line.root, line.bytes);
    EXPECT_EQ(order, "0:1 0:2 0:1 0:2 1:1 1:2 1:1 1:2 ");
    EXPECT_THAT(report.lines[0].timestamp, MatchesRegex("20[0-9-]{8} [0-9:]{8}"));
    EXPECT_THAT(report.after("#       size"), ElementsAre(EndsWith("timestamp")));
}

TEST_F(CompatOnMpi, EndlessCyclesEndWithTheirReaderAndStayBounded) {
    const Report report =
        run("all_reduce_perf --backend mpi -e 8 -n 1 -c 0 -N 0 --results r.h5 | head -n 4000 | tail -n 1; exit "
            "${PIPESTATUS[0]}");

    EXPECT_EQ(report.exit_code, 3) << report;
    EXPECT_THAT(report.lines, SizeIs(1));
    const Report stored = run("rollcall show r.h5 --run last");
    EXPECT_THAT(stored.findings(), ElementsAre(HasSubstr("no reader")));
    EXPECT_THAT(stored.lines, SizeIs(AllOf(::testing::Gt(2500U), ::testing::Lt(2700U))));
    EXPECT_THAT(stored.after("#   summary 1, in place"), SizeIs(1));
}

TEST_F(CompatOnMpi, IgnoresWhatNcclTestsNeverReadsAndEndsAsItDoes) {
    const Report report = on_mpi(2, "all_reduce_perf -e 8 -r 3", "NCCL_TESTS_SPLIT=bad NCCL_TESTS_SPLIT_MASK=0");

    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.out, EndsWith("concluded: all_reduce_perf\n#\n\n"));
}

TEST_F(CompatOnMpi, EndlessCyclesRunUntilASignalAndAreKept) {
    const Report report =
        run("all_reduce_perf --backend mpi -e 8M -N 0 -z 3 --results r.h5 -J o.json >log & "
            "until (($(grep -c float log) > 3)); do sleep 0.05; done; kill $!; wait $!");

    EXPECT_EQ(report.exit_code, 143) << report;
    const Report printed({.out = scratch.read("log")});
    EXPECT_THAT(run("rollcall show r.h5 --run last").lines, SizeIs(printed.lines.size()));
    EXPECT_EQ(nlohmann::json::parse(scratch.read("o.json"))["results"].size(), printed.lines.size());
}

}  // namespace
}  // namespace rollcall::testing
