#include <fmt/format.h>

#include "programs.hpp"
#include "reserved_port.hpp"
#include "support/stored_runs.hpp"
#include "trace.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

/// On four ranks, rank 1 gets one output from each of its 9 calls.
constexpr const char* mixed_workload = R"(layout: tp=2,dp=auto
step:
  - {call: allreduce, group: tp, count: 1000, type: bfloat16, repeat: 2}
  - {call: reducescatter, group: dp, count: 2200, type: float, op: avg, overlap: true}
  - {call: allgather, group: tp, count: 2400, type: half}
  - {call: send, group: tp, to: next, count: 1300, type: int64}
  - {call: broadcast, group: world, count: 1400, type: uint8, overlap: true}
  - {call: reduce, group: tp, root: 1, count: 1500, type: double, op: max}
  - {call: alltoall, group: world, count: 6400, type: int32}
  - {call: allreduce, group: tp, count: 1700, type: float, only: {dp: 0}}
)";

struct MixedCall {
    const char* described;
    const char* fault_keys;  ///< those of FAKE_NCCL_FAULT that choose it in the first timed step
    const char* shim_words;  ///< the same for the MPI shim
};

constexpr MixedCall mixed_calls[] = {
    {"allreduce of line 3 (call 1 of 9) in group tp (ranks 0-1)", "call=allreduce,type=bfloat16,after=2",
     "3 MPI_Iallreduce"},
    {"allreduce of line 3 (call 2 of 9) in group tp (ranks 0-1)", "call=allreduce,type=bfloat16,after=3",
     "4 MPI_Iallreduce"},
    {"reducescatter of line 4 (call 3 of 9) in group dp (ranks 1,3)", "call=reducescatter,after=1",
     "1 MPI_Ireduce_scatter_block"},
    {"allgather of line 5 (call 4 of 9) in group tp (ranks 0-1)", "call=allgather,type=half,after=1",
     "1 MPI_Iallgather"},
    {"send of line 6 (call 5 of 9) in group tp (ranks 0-1)", "call=recv,type=int64,after=1", "1 MPI_Irecv"},
    {"broadcast of line 7 (call 6 of 9) in group world", "call=broadcast,after=1", "1 MPI_Ibcast"},
    {"reduce of line 8 (call 7 of 9) in group tp (ranks 0-1)", "call=reduce,after=1", "1 MPI_Ireduce"},
    {"alltoall of line 9 (call 8 of 9) in group world", "call=alltoall,after=1", "1 MPI_Ialltoall"},
    {"allreduce of line 10 (call 9 of 9) in group tp (ranks 0-1)", "call=allreduce,type=float,after=1",
     "5 MPI_Iallreduce"}};

constexpr const char* virtual_calls_of_100_us = "FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=100 ";

template <class Base>
class WithWorkload : public Base {
protected:
    WithWorkload() { use(mixed_workload); }

    void use(const std::string& workload) const { this->scratch.write("job.yaml", workload); }

    RunRecord last_run() const {
        const std::filesystem::path file = this->scratch / "results.h5";
        return read_run(file, list_runs(file).back().run_id);
    }

    /// The time in the last run's first row for those members of that group. Without a group, that of the step.
    double stored_time_us(const std::string& group = "", const std::string& members = "") const {
        for (const ReplayRow& row : last_run().replay_rows) {
            if (row.group == group && row.members == members) return row.time_us;
        }
        return -1;
    }

    Report on_four_gpus(const std::string& flags, const std::string& settings = "") const {
        return this->run(settings + " with-fake-gpus replay_test job.yaml -g 4 " + flags);
    }
};

using Replay = WithWorkload<ProgramTest>;
using ReplayOnGpus = WithWorkload<FakeGpuTest>;

std::string two_by_two_with(const std::string& step) { return "layout: tp=2,dp=2\nstep:\n" + step; }

std::string allreduces_in(const std::string& group, const std::string& more = "") {
    return fmt::format("  - {{call: allreduce, group: {}, count: 4096, type: float{}}}\n", group, more);
}

TEST_F(Replay, MakesEveryKindOfCallInHostMemory) {
    use(mixed_workload + std::string(R"(  - {call: alltoallv, group: world, count: 3000, weights: [1, 2], type: float}
  - {call: gather, group: dp, count: 64, type: half, overlap: true}
  - {call: scatter, group: dp, count: 64, type: half, overlap: true}
  - {call: sendrecv, group: world, count: 5, type: int8}
  - {call: hypercube, group: world, count: 64, type: float}
  - {call: send, group: world, from: 3, to: 0, count: 9, type: float}
  - {call: allreduce, group: world, count: 9, type: float, op: mulsum}
)"));
    const Report report = on_mpi(4, "replay_test job.yaml -n 2 -w 2");

    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.after("# Verified "), ElementsAre("64 of 64 calls."));
    EXPECT_GT(stored_time_us(), 0);
    EXPECT_GT(stored_time_us("dp", "1,3"), 0);
}

TEST_F(Replay, AFlippedBitInAnyCallIsCorrupt) {
    const auto expect_finding = [&](const std::string& harmed, const char* described, const char* step) {
        const Report report = on_mpi(4, "replay_test job.yaml -n 1", mpi_fault("flip-nth 1 " + harmed));

        EXPECT_TRUE(ends_as(report, "CORRUPT"));
        EXPECT_THAT(report.findings(), ElementsAre(AllOf(HasSubstr("rank 1 on"), HasSubstr(described), HasSubstr(step),
                                                         HasSubstr("1 flipped bit"))));
    };
    for (const MixedCall& call : mixed_calls) expect_finding(call.shim_words, call.described, "in step 1");
    expect_finding("0", mixed_calls[0].described, "in warm-up step 1");
}

TEST_F(Replay, AHangNamesTheLineTheCallAndTheRanksBehind) {
    const Report report = on_mpi(4, "replay_test job.yaml --timeout 3", mpi_fault("lose-nth 1 1 MPI_Iallgather"));

    EXPECT_TRUE(ends_as(report, "HUNG"));
    EXPECT_THAT(report.findings(),
                ElementsAre(AllOf(HasSubstr("ranks 0-1 on"),
                                  HasSubstr(mixed_calls[3].described + std::string(", in step 1")))));
}

TEST_F(Replay, AFailedCallIsNamed) {
    const Report report = on_mpi(4, "replay_test job.yaml", mpi_fault("fail-nth 1 3"));

    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(HasSubstr("rank 1 on"), HasSubstr(mixed_calls[3].described))));
}

TEST_F(Replay, AReceiverThatWaitsAloneIsNotBlamed) {
    use("ranks: 2\nstep:\n  - {call: send, group: world, to: next, count: 8, type: float}\n");
    const Report report = on_mpi(2, "replay_test job.yaml --timeout 3", mpi_fault("lose-nth 1 1"));

    EXPECT_TRUE(ends_as(report, "HUNG"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(HasSubstr("rank 1 on"), HasSubstr("the send of line 3"))));
    EXPECT_EQ(last_run().findings.at(0).host, "");
}

TEST_F(Replay, OnlyProcess0NeedsTheFile) {
    EXPECT_TRUE(ends_as(
        on_mpi(2, R"(bash -c '[[ $OMPI_COMM_WORLD_RANK == 0 ]] || cd /; exec replay_test job.yaml -n 1 "$@"' -)"),
        "PASS"));
}

TEST_F(Replay, AWrongWorkloadOrFlagIsRefusedOnceBeforeAnythingRuns) {
    scratch.write("bad.yaml", two_by_two_with(allreduces_in("tp") + allreduces_in("ep")));
    for (const auto& [arguments, message] : {std::pair("job.yaml", "job.yaml:1:"),
                                             {"bad.yaml", "bad.yaml:4:"},
                                             {"missing.yaml", "missing.yaml"},
                                             {"", "no workload is named"},
                                             {"job.yaml bad.yaml", "not expected on the command line: bad.yaml"},
                                             {"job.yaml --workload bad.yaml", "two workloads"},
                                             {"job.yaml -n 3 --duration 1", "both say how long"},
                                             {"job.yaml --create ids", "only on GPUs"}}) {
        const Report report = run(fmt::format("replay_test --backend mpi {}", arguments));

        EXPECT_EQ(report.exit_code, 2) << report;
        EXPECT_THAT(report.err, HasSubstr(message));
    }
    const Report on_three = on_mpi(3, "replay_test job.yaml");
    EXPECT_EQ(on_three.exit_code, 2) << on_three;
    EXPECT_EQ(on_three.err.find("job.yaml:1:"), on_three.err.rfind("job.yaml:1:"));
    EXPECT_THAT(scratch.names(), Not(Contains("results.h5")));
}

TEST_F(Replay, AGroupWithWrongMembersIsAnErrorAndNothingIsReplayed) {
    const Report report = on_mpi(2, "replay_test job.yaml", mpi_fault("reverse-split"));

    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("has the wrong members")));
    EXPECT_THAT(last_run().replay_rows, IsEmpty());
}

TEST_F(Replay, RanksThatShareACpuAreNotCompared) {
    const Report report = on_mpi(4, "taskset -c $(taskset -cp $$ | grep -oE '[0-9]+$') replay_test job.yaml -n 5");

    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.notes(), Contains(HasSubstr("ranks share CPUs")));
}

TEST_F(ReplayOnGpus, MakesTheJobsOwnCallsAndNoOthers) {
    const Report report = on_four_gpus("-n 1", "FAKE_NCCL_VERSION=22809 FAKE_NCCL_TRACE=trace");
    ASSERT_TRUE(ends_as(report, "PASS"));

    const Trace trace = Trace(scratch.read("trace")).timed();
    const auto counts = [&](int device, const char* function, const char* type) {
        return trace.where("device", std::to_string(device)).of(function).where("type", type).values("count");
    };
    EXPECT_THAT(counts(1, "ncclAllReduce", "bfloat16"), ElementsAre("1000", "1000", "1000", "1000"));
    EXPECT_THAT(counts(1, "ncclReduceScatter", "float"), ElementsAre("1100", "1100"));
    EXPECT_THAT(counts(1, "ncclAllGather", "half"), ElementsAre("1200", "1200"));
    EXPECT_THAT(counts(0, "ncclSend", "int64"), ElementsAre("1300", "1300"));
    EXPECT_THAT(counts(1, "ncclRecv", "int64"), ElementsAre("1300", "1300"));
    EXPECT_THAT(counts(1, "ncclBroadcast", "uint8"), ElementsAre("1400", "1400"));
    EXPECT_THAT(counts(1, "ncclReduce", "double"), ElementsAre("1500", "1500"));
    EXPECT_THAT(counts(1, "ncclAlltoAll", "int32"), ElementsAre("1600", "1600"));
    EXPECT_THAT(counts(1, "ncclAllReduce", "float"), ElementsAre("1700", "1700"));
    EXPECT_THAT(trace.of("ncclReduceScatter").values("op"), Each("avg"));
    // Only NCCL's calls have this key. Ranks 2 and 3 are left out of the last call of each step.
    EXPECT_EQ(trace.where("in_place", "0").size(), 2 * (4 * 8 + 2));
}

TEST_F(ReplayOnGpus, AFlippedBitInAnyCallIsCorrupt) {
    for (const auto& [described, keys, shim_words] : mixed_calls) {
        const Report report =
            on_four_gpus("-n 1", fmt::format("FAKE_NCCL_VERSION=22809 FAKE_NCCL_FAULT=flip,device=1,times=1,{}", keys));

        EXPECT_TRUE(ends_as(report, "CORRUPT"));
        EXPECT_THAT(report.findings(),
                    ElementsAre(AllOf(HasSubstr("rank 1 on"), HasSubstr(described), HasSubstr("in step 1"))));
        EXPECT_EQ(last_run().replay_rows.at(0).wrong, 1);
    }
}

TEST_F(ReplayOnGpus, EveryCallHasItsOwnDataAndAPoisonedOutput) {
    for (const auto& [fault, evidence] : {std::pair("drop,after=4", "never written"),
                                          {"stale,after=1", "(call 2 of 9)"},
                                          {"overrun,after=2", "past the end of its output buffer"}}) {
        const Report report =
            on_four_gpus("-n 2", fmt::format("FAKE_NCCL_FAULT={},device=1,type=bfloat16,times=1", fault));

        EXPECT_TRUE(ends_as(report, "CORRUPT"));
        EXPECT_THAT(report.findings(), ElementsAre(HasSubstr(evidence)));
    }
}

TEST_F(ReplayOnGpus, AFaultThatPersistsIsReportedOnceAndCountedEveryTime) {
    use(two_by_two_with(allreduces_in("tp", ", repeat: 20")));
    const Report report = on_four_gpus("-n 2", "FAKE_NCCL_FAULT=flip,device=2,call=allreduce");

    EXPECT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(HasSubstr("rank 2 on"), HasSubstr("in warm-up step 1"))));
    EXPECT_EQ(last_run().replay_rows.at(0).wrong, 60);
}

TEST_F(ReplayOnGpus, ACallWaitsForThoseBeforeItUnlessTheyOverlap) {
    const std::string in_tp = allreduces_in("tp", ", repeat: 3");
    const std::string in_dp = allreduces_in("dp", ", repeat: 2, overlap: true");
    const std::pair<std::string, int> cases[] = {
        {allreduces_in("dp", ", repeat: 2") + in_tp, 500},
        {in_dp + in_tp, 300},
        {in_tp + in_dp, 500},
        {in_dp + allreduces_in("dp") + in_tp, 600},
        {allreduces_in("tp", ", repeat: 3, only: {dp: 0}") + allreduces_in("tp", ", repeat: 2, only: {dp: 1}"), 300}};
    for (const auto& [step, time_us] : cases) {
        use(two_by_two_with(step));
        ASSERT_TRUE(ends_as(on_four_gpus("-n 1", virtual_calls_of_100_us), "PASS"));
        EXPECT_NEAR(stored_time_us(), time_us, 0.1) << step;
    }
}

TEST_F(ReplayOnGpus, AGroupThatWaitsForASlowOneKeepsItsOwnTime) {
    use(two_by_two_with(allreduces_in("tp") + allreduces_in("dp")));
    // This needs the real clock, on which ranks wait for each other. The margin is half of the delay.
    const Report report = on_four_gpus("-n 3", "FAKE_NCCL_FAULT=slow,device=3,comm=1,call=allreduce,us=600000");

    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_GT(stored_time_us("tp", "2-3"), 300'000);
    EXPECT_LT(stored_time_us("dp", "1,3"), 300'000);
}

TEST_F(ReplayOnGpus, NamesASlowGroupAcrossProcesses) {
    use(two_by_two_with(allreduces_in("tp") + allreduces_in("dp")));
    const Report report = on_fake_gpus(
        2, "replay_test job.yaml -g 2 -n 5",
        virtual_calls_of_100_us + std::string("FAKE_NCCL_FAULT=slow,device=3,comm=1,call=allreduce,us=900"));

    EXPECT_TRUE(ends_as(report, "SLOW"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(HasSubstr("tp group of ranks 2-3"), Not(HasSubstr("dp")))));
}

TEST_F(ReplayOnGpus, RunsInPartsWhenTheBuffersDoNotFit) {
    use(two_by_two_with(allreduces_in("tp", ", repeat: 30")));
    const std::string with_little_memory = virtual_calls_of_100_us + std::string("FAKE_GPU_MEMORY=2000000 ");
    const Report report =
        on_four_gpus("-n 1", with_little_memory + "FAKE_NCCL_FAULT=flip,device=2,call=allreduce,after=59");

    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("(call 30 of 30)"))) << report;
    EXPECT_THAT(report.out, HasSubstr("the step runs in 4 parts"));
    EXPECT_THAT(report.after("# Verified "), ElementsAre("60 of 60 calls."));
    EXPECT_NEAR(stored_time_us(), 3000, 0.1);

    use(two_by_two_with("  - {call: allreduce, group: tp, count: 1000000, type: float}\n"));
    const Report too_large = on_four_gpus("-n 1", with_little_memory);
    EXPECT_TRUE(ends_as(too_large, "INCOMPLETE"));
    EXPECT_THAT(too_large.findings(), ElementsAre(HasSubstr("--shrink")));
    EXPECT_TRUE(ends_as(on_four_gpus("-n 1 --shrink 100", with_little_memory), "PASS"));
}

TEST_F(ReplayOnGpus, AHangNamesTheOverlappingCallThatLaterOnesPassed) {
    use(two_by_two_with(allreduces_in("dp", ", overlap: true") + allreduces_in("tp", ", repeat: 70")));
    const Report report = on_fake_gpus(4, "replay_test job.yaml -g 1 --timeout 3",
                                       "FAKE_NCCL_FAULT=hang,device=3,comm=1,call=allreduce,after=1");

    EXPECT_TRUE(ends_as(report, "HUNG"));
    EXPECT_THAT(report.findings(),
                ElementsAre(AllOf(HasSubstr("ranks 1,3 on"),
                                  HasSubstr("allreduce of line 3 (call 1 of 71) in group dp (ranks 1,3), in step 1"))));
}

TEST_F(ReplayOnGpus, AFailedCallIsNamed) {
    for (const char* kind : {"error", "async"}) {
        const Report report =
            on_four_gpus("", fmt::format("FAKE_NCCL_FAULT={},device=1,{}", kind, mixed_calls[3].fault_keys));

        EXPECT_TRUE(ends_as(report, "ERROR"));
        EXPECT_THAT(report.findings(), ElementsAre(AllOf(HasSubstr("rank 1 on"), HasSubstr("allgather of line 5"))));
    }
}

TEST_F(ReplayOnGpus, ATypeThatTheGpusLackIsAnErrorWithItsLine) {
    use(two_by_two_with("  - {call: allgather, group: tp, count: 64, type: f8e4m3}\n"));
    const Report report = on_four_gpus("", "FAKE_GPU_CAPABILITY=80");

    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("job.yaml:3: cannot run f8e4m3")));
}

TEST_F(ReplayOnGpus, ListedGroupsMayDifferInSizeAndLeaveRanksOut) {
    use("ranks: 6\ngroups: {some: [[0, 1, 4], [2, 5]]}\nstep:\n" + allreduces_in("some") + allreduces_in("world"));

    EXPECT_TRUE(ends_as(on_fake_gpus(2, "replay_test job.yaml -g 3 -n 1 --create ids"), "PASS"));
    EXPECT_GT(stored_time_us("some", "2,5"), 0);
}

TEST_F(ReplayOnGpus, WithoutMpiTheAllreduceThatStartsAPartIsVerifiedToo) {
    const auto started_by_hand = [&](const char* settings) {
        const ReservedPort port;
        return run(fmt::format(R"(export NCCL_COMM_ID=127.0.0.1:{1} NCCL_TESTS_COMM_NRANKS=2
            for rank in 1 0; do
                NCCL_TESTS_COMM_RANK=$rank NCCL_TESTS_COMM_LOCAL_RANK=$rank {0} \
                    with-fake-gpus replay_test job.yaml -g 1 -n 1 & last=$!
            done; wait $last; code=$?; wait; exit $code)",
                               settings, port.number));
    };
    EXPECT_TRUE(ends_as(started_by_hand(""), "PASS"));

    const Report report = started_by_hand("FAKE_NCCL_FAULT=flip,rank=1,call=allreduce,bytes=1,after=2");
    EXPECT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("one-byte allreduce")));
}

TEST_F(ReplayOnGpus, ThePeriodsOfAKilledRunAreKept) {
    const Report report = run(fmt::format(R"({}with-fake-gpus replay_test job.yaml -g 4 --duration 10 >out & job=$!
        until grep -qi 'period' out; do sleep 0.05; done
        kill -KILL $job; wait $job; rollcall recover results.h5)",
                                          virtual_calls_of_100_us));

    const RunRecord record = last_run();
    EXPECT_EQ(record.run.verdict, Verdict::incomplete) << report;
    ASSERT_THAT(record.replay_rows, Not(IsEmpty()));
    EXPECT_GT(record.replay_rows[0].steps, 0);
}

TEST_F(ReplayOnGpus, ASuspendedStepIsTimedAgain) {
    use(two_by_two_with(allreduces_in("tp", ", repeat: 2")));
    // Each call takes long enough for the signal to arrive before the last timed step ends.
    const Report report = run(R"(: >trace; FAKE_NCCL_TRACE=trace FAKE_NCCL_DELAY_US=200000 \
        with-fake-gpus replay_test job.yaml -g 4 -n 3 >out & job=$!
        until (($(grep -c ncclAllReduce trace) > 8)); do sleep 0.01; done
        kill -CONT $job; wait $job; cat out)");

    EXPECT_THAT(report.after("# Verified "), ElementsAre("10 of 10 calls.")) << report;
    EXPECT_EQ(last_run().replay_rows.at(0).steps, 3);
}

}  // namespace
}  // namespace rollcall::testing
