#include <fmt/format.h>

#include <algorithm>

#include "core/bytes.hpp"
#include "core/replay_rows.hpp"
#include "programs.hpp"
#include "support/stored_runs.hpp"

// What follows from a replay's measurement, or runs beside it: slow groups, the load, the baseline and the row log.

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr const char* two_dimensions = R"(name: small
layout: tp=2,dp=auto
step:
  - {call: allreduce, group: tp, count: 1024, type: float}
  - {call: allgather, group: dp, count: 1536, type: float}
)";

RunRecord last_replay_in(const Scratch& scratch) {
    const std::filesystem::path file = scratch.path() / "results.h5";
    return read_run(file, list_runs(file).back().run_id);
}

std::ptrdiff_t count_loaded_ranks(const RunRecord& record) {
    return std::ranges::count_if(record.burn_rows, [](const BurnRow& row) {
        return row.phase == BurnRow::overlap && row.period == 0 && row.operations > 0;
    });
}

class ReplayResults : public FakeGpuTest {
protected:
    std::string job(int gpus, const std::string& flags, const std::string& settings = "") const {
        scratch.write("job.yaml", two_dimensions);
        return fmt::format(
            "env FAKE_GPU_MEMORY={} FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=500 with-fake-gpus --gpus {} env {} "
            "replay_test job.yaml {}",
            32 * MiB, gpus, settings, flags);
    }

    Report replay(int gpus, const std::string& flags, const std::string& settings = "") const {
        return run(job(gpus, flags, settings));
    }
};

TEST_F(ReplayResults, ASlowGroupIsNamedAndShowPrintsTheSameTable) {
    const Report report = replay(6, "", "FAKE_NCCL_FAULT=slow,us=2000,device=3,call=allreduce,type=float");
    ASSERT_TRUE(ends_as(report, "SLOW"));
    EXPECT_THAT(report.findings(),
                ElementsAre(AllOf(StartsWith("the tp group of ranks 2-3 "), HasSubstr("cannot tell"))));
    EXPECT_THAT(report.after("#   "), Contains(HasSubstr("on ranks 2-3 SLOW")));
    EXPECT_THAT(report.after("#   For the other "), ElementsAre(HasSubstr("waited for each other")));
    EXPECT_EQ(run("rollcall show --run last").after("#   "), report.after("#   "));
}

TEST_F(ReplayResults, ARankThatIsSlowInTwoDimensionsIsNamed) {
    const Report report = replay(9, "--layout tp=3,dp=3", "FAKE_NCCL_FAULT=slow,us=2000,device=4,type=float");
    ASSERT_TRUE(ends_as(report, "SLOW"));
    EXPECT_THAT(report.findings(), ElementsAre(StartsWith("GPU 4 on " + host())));
}

TEST_F(ReplayResults, AGroupThatCrossesSwitchesIsNotComparedWithThoseThatDoNot) {
    scratch.write("job.yaml", "layout: tp=2,dp=3\nstep:\n  - {call: allreduce, group: tp, count: 1024, type: float}\n");
    const auto with_last_rank_under = [&](const char* leaf) {
        return run(fmt::format(
            "env FAKE_GPU_MEMORY={} FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_FAULT=slow,us=2000,device=5,type=float "
            "with-fake-gpus --gpus 6 mpirun -np 5 env SLURM_TOPOLOGY_ADDR=top.leaf1.node replay_test job.yaml -n 5 : "
            "-np 1 env SLURM_TOPOLOGY_ADDR=top.{}.node replay_test job.yaml -n 5",
            32 * MiB, leaf));
    };
    EXPECT_TRUE(ends_as(with_last_rank_under("leaf1"), "SLOW"));
    const Report report = with_last_rank_under("leaf2");
    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.out, HasSubstr("groups of tp were compared only with those that span"));
}

TEST_F(ReplayResults, TheBaselineFindsWhatSlowsEveryGroupUntilItIsAccepted) {
    for (int nth = 0; nth < 3; ++nth) ASSERT_TRUE(ends_as(replay(4, ""), "PASS"));
    ASSERT_TRUE(ends_as(replay(4, "--baseline results.h5"), "PASS"));
    const char* const slow = "FAKE_NCCL_FAULT=slow,us=5000,call=allgather";
    const Report report = replay(4, "--baseline results.h5", slow);
    ASSERT_TRUE(ends_as(report, "SLOW"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("At worst, allgather of 6 KiB (float) in dp")));
    ASSERT_EQ(run("rollcall accept results.h5:last").exit_code, 0);
    EXPECT_TRUE(ends_as(replay(4, "--baseline results.h5", slow), "PASS"));

    for (const char* other : {"--load", "--shrink 2"}) {
        const Report unlike = replay(4, fmt::format("--baseline results.h5 {}", other));
        ASSERT_TRUE(ends_as(unlike, "INCOMPLETE"));
        EXPECT_THAT(unlike.findings(), ElementsAre(StartsWith("speed was not judged")));
    }
}

TEST_F(ReplayResults, TheLoadRunsOnEveryGpuWhileTheCallsAreMade) {
    const Report report = replay(4, "--load");
    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_EQ(count_loaded_ranks(last_replay_in(scratch)), 4);
    EXPECT_THAT(report.after("#   overlap "), ElementsAre(HasSubstr("TFLOP/s")));

    const char* const only_under_load = "FAKE_GPU_VIRTUAL_CLOCK=0 FAKE_NCCL_FAULT=flip,device=1,call=allgather,load=1";
    EXPECT_TRUE(ends_as(replay(2, "--layout tp=1,dp=2", only_under_load), "PASS"));
    EXPECT_TRUE(ends_as(replay(2, "--layout tp=1,dp=2 --load -n 30", only_under_load), "CORRUPT"));
}

TEST_F(ReplayResults, AWrongProductIsCorruptAndNamesItsGpu) {
    const Report report = replay(4, "--load", "FAKE_GEMM_FAULT=flip,device=2,after=3,times=1");
    ASSERT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(StartsWith("GPU 2 on "), HasSubstr("wrong bf16 products"))));
}

TEST_F(ReplayResults, ALoadThatCannotRunIsNoPass) {
    for (const char* version : {"12", "13"}) scratch.write(fmt::format("broken/libcublasLt.so.{}", version), "junk");
    const Report no_library = replay(2, "--load", "LD_LIBRARY_PATH=broken:$FAKE_GPU_LIBS");
    ASSERT_TRUE(ends_as(no_library, "INCOMPLETE"));
    EXPECT_THAT(no_library.findings(), ElementsAre(HasSubstr("cuBLAS")));
    EXPECT_EQ(load_of(last_replay_in(scratch)), "");

    const Report no_memory = replay(2, "--load", fmt::format("FAKE_GPU_MEMORY={}", 4 * MiB));
    ASSERT_TRUE(ends_as(no_memory, "INCOMPLETE"));
    EXPECT_THAT(no_memory.findings(), Contains(HasSubstr("gets no load")));
}

TEST_F(ReplayResults, AGpuThatIsTooHotEndsTheReplay) {
    const Report report = replay(2, "--load --duration 1h", "FAKE_NVML_TEMPERATURE=94@1");
    ASSERT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(StartsWith("GPU 1 on ")));
}

TEST_F(ReplayResults, AGpuWhoseProductsHangIsNamed) {
    const Report report = replay(2, "--load --duration 1h -T 2", "FAKE_GEMM_FAULT=hang,device=1,after=200");
    ASSERT_TRUE(ends_as(report, "HUNG"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(StartsWith("GPU 1 on "), HasSubstr("hangs in bf16 products"))));
}

TEST_F(ReplayResults, AKilledReplayKeepsItsFinishedPeriods) {
    run(fmt::format(R"(: >out; {} >out & job=$!
        until grep -q 'Period 1' out; do kill -0 $job || break; sleep 0.05; done
        kill -KILL $(awk '$2 == "Rank" && $3 == 0 {{ print $7 }}' out); wait $job; rollcall recover)",
                    job(2, "--duration 10")));
    const RunRecord record = last_replay_in(scratch);
    EXPECT_EQ(record.run.verdict, Verdict::incomplete);
    EXPECT_THAT(record.replay_rows, Contains(::testing::Field(&ReplayRow::call, "step")));
}

using ReplayLoadInHostMemory = ProgramTest;

TEST_F(ReplayLoadInHostMemory, RunsOnEveryRank) {
    scratch.write("job.yaml", two_dimensions);
    ASSERT_TRUE(ends_as(on_mpi(2, "replay_test job.yaml --load -n 3"), "PASS"));
    const RunRecord record = last_replay_in(scratch);
    EXPECT_EQ(count_loaded_ranks(record), 2);
    EXPECT_EQ(load_of(record), "fp32");
}

}  // namespace
}  // namespace rollcall::testing
