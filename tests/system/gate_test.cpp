#include <fmt/format.h>

#include <algorithm>

#include "core/bytes.hpp"
#include "programs.hpp"
#include "store/lock.hpp"
#include "support/stored_runs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// Also checks that the gate printed one line of at most 80 characters, and nothing else.
::testing::AssertionResult gate_answers(const Report& report, int code, const std::string& pattern) {
    const bool is_one_line = std::ranges::count(report.out, '\n') == 1 && report.out.ends_with('\n') &&
                             report.out.size() <= 81 && report.err.empty();
    const bool matches = ::testing::Value(report.out, ::testing::ContainsRegex("^" + pattern));
    return ::testing::AssertionResult(is_one_line && matches && report.exit_code == code)
           << "wanted " << code << " and " << pattern << " from\n"
           << static_cast<const Outcome&>(report);
}

constexpr const char* gate_passes = "OK: 4 GPUs passed the preflight, the load and the collectives";

class Gate : public FakeGpuTest {
protected:
    /// The shell that starts it has TMPDIR set to an empty folder.
    static std::string command(const std::string& settings, const std::string& flags) {
        return fmt::format("env FAKE_GPU_MEMORY={} {} with-fake-gpus --gpus 4 rollcall check --gate {}", 16 * MiB,
                           settings, flags);
    }

    /// What it leaves in its temporary folder is listed, and so spoils its one line.
    Report gate(const std::string& settings, const std::string& flags = "--time-limit 100") const {
        return run(command(settings, flags) + "; code=$?; ls -A $TMPDIR; exit $code");
    }

    /// A busy machine may need more than 15 s, and "cannot tell" is then the right answer.
    Report gate_in_15_s(const std::string& settings) const {
        const Report report = gate(settings, "--time-limit 15");
        return gate_answers(report, 3, "UNKNOWN: time ran out") ? gate(settings) : report;
    }
};

TEST_F(Gate, PassesAHealthyHostAndLeavesNoFile) {
    EXPECT_TRUE(
        gate_answers(gate_in_15_s("ROLLCALL_RESULTS=results.h5 NCCL_DEBUG=INFO NCCL_DEBUG_FILE=log"), 0, gate_passes));
    EXPECT_THAT(scratch.names(), IsEmpty());
}

TEST_F(Gate, IgnoresTheVariablesOfLaunchers) {
    EXPECT_TRUE(gate_answers(
        gate_in_15_s(
            "RANK=3 WORLD_SIZE=16 LOCAL_RANK=3 MASTER_ADDR=127.0.0.1 PET_NNODES=2 SLURM_JOB_ID=7 SLURM_STEP_ID=0 "
            "SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=16 SLURM_JOB_NODELIST='n[1-2]' PMI_RANK=3 PMI_SIZE=16 PMIX_RANK=3 "
            "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=16 NCCL_TESTS_DEVICE=1"),
        0, gate_passes));
}

// Not even root can write in /proc.
TEST_F(Gate, NeedsNoPathNoHomeAndNoWritableWorkingFolder) {
    EXPECT_TRUE(gate_answers(run("cd /proc && env -i FAKE_GPU_COUNT=4 FAKE_GPU_MEMORY=16000000 "
                                 "LD_LIBRARY_PATH=$FAKE_GPU_LIBS $(command -v rollcall) check --gate --time-limit 100"),
                             0, gate_passes));
}

TEST_F(Gate, FailsOnAnUncorrectedEccError) {
    EXPECT_TRUE(gate_answers(gate_in_15_s("FAKE_NVML_ECC=1@2"), 1, "FAULT: GPU 2: .*ECC"));
}

TEST_F(Gate, FailsOnAWrongSum) {
    EXPECT_TRUE(gate_answers(gate_in_15_s("FAKE_NCCL_FAULT=flip,rank=1,call=allreduce"), 1, "FAULT: GPU 1: .*wrong"));
    EXPECT_TRUE(gate_answers(gate_in_15_s("FAKE_NCCL_FAULT=omit,rank=1,call=allreduce"), 1, "FAULT: .*wrong"));
}

TEST_F(Gate, FailsOnAWrongProduct) {
    EXPECT_TRUE(gate_answers(gate_in_15_s("FAKE_GEMM_FAULT=flip,device=3,type=fp8"), 1, "FAULT: GPU 3: .*wrong"));
}

TEST_F(Gate, FailsOnAGpuThatHangsInItsFirstProduct) {
    EXPECT_TRUE(gate_answers(gate_in_15_s("FAKE_GEMM_FAULT=hang,device=1"), 1, "FAULT: GPU 1: .*hangs"));
}

TEST_F(Gate, FailsOnACollectiveThatNeverFinishes) {
    EXPECT_TRUE(gate_answers(gate_in_15_s("FAKE_NCCL_FAULT=hang,rank=1"), 1, "FAULT: .*hangs"));
}

TEST_F(Gate, FailsOnAGpuThatIsSlowTwice) {
    EXPECT_TRUE(gate_answers(gate("FAKE_GEMM_FAULT=slow,device=2,percent=20"), 1, "FAULT: GPU 2: .*slower"));
}

TEST_F(Gate, KeepsAFaultThatItFoundBeforeTimeRanOut) {
    // Each call is well under the timeout, but together they take longer than the limit.
    const std::string faults = "FAKE_NCCL_FAULT=flip,rank=1,call=allreduce FAKE_NCCL_DELAY_US=400000";
    EXPECT_TRUE(gate_answers(gate_in_15_s(faults), 1, "FAULT: GPU 1: .*wrong"));
}

TEST_F(Gate, CannotTellWithABusyGpuUnlessAnotherIsFaulty) {
    const std::string busy = "FAKE_GPU_BUSY=12000000@0 ";
    EXPECT_TRUE(gate_answers(gate_in_15_s(busy), 3, "UNKNOWN: .*another process"));
    EXPECT_TRUE(gate_answers(gate(busy + "FAKE_GEMM_FAULT=flip,device=3"), 1, "FAULT: GPU 3"));
}

TEST_F(Gate, TestsOnlyTheVisibleGpus) {
    EXPECT_TRUE(gate_answers(gate("CUDA_VISIBLE_DEVICES=2,3 FAKE_GPU_BUSY=12000000@0"), 0, "OK: 2 GPUs"));
}

TEST_F(Gate, DoesNotPassAHostThatShouldHaveGpusButShowsNone) {
    EXPECT_TRUE(gate_answers(gate("FAKE_GPU_NO_DRIVER=1 SLURM_JOB_GPUS=0,1"), 3, "UNKNOWN: .*driver"));
}

TEST_F(Gate, CannotTellIfTimeRunsOutDuringStartUp) {
    // The limit is long enough for a stall to be reported, if these counted as one.
    const Report report = run(fmt::format("{} >1 & {} >2 & {} >3; wait; cat 1 2 3; ls -A $TMPDIR",
                                          command("FAKE_GPU_WEDGED=1", "--time-limit 12"),
                                          command("FAKE_NCCL_FIRST_INIT_MS=55000", "--time-limit 12"),
                                          command("FAKE_NCCL_FIRST_CALL_MS=55000", "--time-limit 12")));
    const std::string line = "UNKNOWN: time ran out during start-up; raise --time-limit";

    EXPECT_THAT(report.after(""), ElementsAre(line, line, line)) << report;
}

TEST_F(Gate, BlamesNoGpuIfTheDiskStalls) {
    // The wait is longer than a call may stall, and short enough for the test to store what it found.
    const Report report = gate(mpi_fault("slow-disk 7"), "--time-limit 15");
    EXPECT_THAT(report.exit_code, ::testing::AnyOf(0, 3)) << report;
}

TEST_F(Gate, BlamesANicWithoutADriverOnlyIfAnotherWorks) {
    const auto without = [&](const char* nics) {
        return run(
            fmt::format("FAKE_GPU_MEMORY={} FAKE_RDMA_MISSING={} with-fake-gpus --machine dgx-h100 --gpus 2 "
                        "rollcall check --gate --time-limit 100",
                        16 * MiB, nics));
    };
    EXPECT_TRUE(gate_answers(without("mlx5_0"), 1, "FAULT: .*has no RDMA device"));
    EXPECT_TRUE(gate_answers(without("all"), 3, "UNKNOWN: no NIC has an RDMA device"));
}

TEST_F(Gate, TwoAtOnceBlameNoGpu) {
    const std::string one = command("", "--time-limit 100");
    EXPECT_THAT(run(fmt::format("{0} & {0}; wait", one)).after(""), ElementsAre(gate_passes, gate_passes));
}

TEST_F(Gate, StoresOneRunForTheHistory) {
    ASSERT_TRUE(gate_answers(gate("FAKE_NVML_ECC=1@2", "--time-limit 100 --results r.h5"), 1, "FAULT"));
    ASSERT_TRUE(gate_answers(gate("", "--time-limit 100 --results r.h5"), 0, std::string(gate_passes) + "\n"));
    EXPECT_EQ(list_runs(scratch / "r.h5").size(), 5U);
    EXPECT_THAT(run("rollcall history r.h5 --format json | tr -d ' \\n'").out,
                ::testing::AllOf(HasSubstr("\"runs\":2,"), HasSubstr("\"blamed\":1,")));
}

TEST_F(Gate, AnswersEvenIfItCannotStore) {
    scratch.write("notes.txt", "not a results file");
    EXPECT_TRUE(
        gate_answers(gate("FAKE_NVML_ECC=1@2", "--time-limit 100 --results notes.txt"), 1, "FAULT.*not stored"));
    EXPECT_EQ(scratch.read("notes.txt"), "not a results file");
}

class GateWithoutGpus : public ProgramTest {
protected:
    /// Makes `./rollcall`, whose preflight is this script.
    void use_as_preflight(const std::string& script) const {
        scratch.write("preflight_test", "#!/bin/bash\n" + script + "\n");
        ASSERT_EQ(run("chmod +x preflight_test && cp $(command -v rollcall) .").exit_code, 0);
    }
};

TEST_F(GateWithoutGpus, TestsHostMemory) {
    EXPECT_TRUE(gate_answers(run("env -i $(command -v rollcall) check --gate --time-limit 100"), 0, "OK: no GPU"));
}

TEST_F(GateWithoutGpus, RefusesBadArgumentsOnItsOneLine) {
    for (const char* flags : {"--hosts a,b", "--dry-run", "--bad-hosts bad.txt", "--time-limit", "--time-limit soon",
                              "--results absent/r.h5", "--results .", "$'a\\nb'$(printf %0200d 0)"}) {
        EXPECT_TRUE(gate_answers(run(fmt::format("rollcall check --gate {}", flags)), 2, "USAGE: "));
    }
    EXPECT_THAT(scratch.names(), IsEmpty());
}

TEST_F(GateWithoutGpus, CannotTellIfATestCrashesOrSaysNothing) {
    use_as_preflight("echo noise; echo 'it broke' >&2; exit 127");
    EXPECT_TRUE(
        gate_answers(run("./rollcall check --gate"), 3, "UNKNOWN: preflight_test ended with code 127: it broke"));
    use_as_preflight("exit 0");
    EXPECT_TRUE(gate_answers(run("./rollcall check --gate"), 3, "UNKNOWN: "));
}

// The sleep outlives the gate, as a process that is stuck in the driver would. `cat` waits for all who hold the pipe.
TEST_F(GateWithoutGpus, DoesNotWaitForAProcessThatItCannotEnd) {
    use_as_preflight("trap '' TERM; setsid sleep 100 & echo $! >stuck; wait");
    EXPECT_TRUE(gate_answers(run("./rollcall check --gate --time-limit 5 2>&1 7>&1 | cat; code=${PIPESTATUS[0]}; "
                                 "kill -KILL $(<stuck); exit $code",
                                 60),
                             3, "UNKNOWN: time ran out"));
}

TEST_F(GateWithoutGpus, DoesNotWaitForALockedResultsFile) {
    use_as_preflight("exit 9");
    const store::Lock lock(scratch / "r.h5");
    EXPECT_TRUE(
        gate_answers(run("./rollcall check --gate --time-limit 5 --results r.h5 | cat; exit ${PIPESTATUS[0]}", 30), 3,
                     "UNKNOWN: preflight_test ended with code 9 .not stored"));
}

TEST_F(GateWithoutGpus, AnswersEvenIfItsOwnWorkerIsBlocked) {
    use_as_preflight("echo $PPID >worker; kill -STOP $PPID");
    EXPECT_TRUE(gate_answers(
        run("./rollcall check --gate --time-limit 5 | cat; code=${PIPESTATUS[0]}; kill -CONT $(<worker); exit $code",
            60),
        3, "UNKNOWN: time ran out"));
}

TEST_F(GateWithoutGpus, LeavesNothingBehindIfItsProcessGroupIsKilled) {
    use_as_preflight("trap '' TERM; echo $$ $PPID >pids.new; mv pids.new pids; exec sleep 100");
    for (const std::string signal : {"KILL", "TERM"}) {
        const Report report = run(
            fmt::format(
                "rm -f pids; set -m; ./rollcall check --gate --time-limit 100 & gate=$!; set +m; "
                "until [[ -e pids ]]; do sleep 0.05; done; kill -{} -- -$gate; wait $gate; "
                "for pid in $(<pids); do while grep -qs '^State:.[^Z]' /proc/$pid/status; do sleep 0.05; done; done; "
                "ls -A $TMPDIR",
                signal),
            60);
        EXPECT_EQ(report.exit_code, 0) << report;
        EXPECT_EQ(report.out, signal == "KILL" ? "" : "UNKNOWN: a signal stopped the gate\n") << report;
    }
}

}  // namespace
}  // namespace rollcall::testing
