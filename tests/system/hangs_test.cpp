#include <fmt/format.h>

#include "programs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

constexpr const char* long_sweep = "allreduce_test -b 8 -e 400000 -i 8 -n 5";

class Hangs : public ProgramTest {
protected:
    /// Starts `job`, and once it has printed some rows runs `action`, in which `pid R` gives the process of rank R.
    Report interrupt(const std::string& job, const std::string& action) const {
        return run(fmt::format(R"(: >out; {} >out & job=$!
            pid() {{ awk -v rank=$1 '$2 == "Rank" && $3 == rank {{ print $7 }}' out; }}
            until (($(grep -c '^  ' out) >= 3)); do sleep 0.05; done
            {}; wait $job; code=$?; cat out; exit $code)",
                               job, action));
    }

    void expect_stored(const Report& report, std::size_t least_lines) const {
        const Report stored = run("rollcall show --run last");
        EXPECT_EQ(stored.findings(), report.findings()) << stored;
        EXPECT_GE(stored.lines.size(), std::max(least_lines, report.lines.size()));
    }

    /// Three processes on the mpi back end, of which the last has the fault.
    static std::string job_with_faulty_last(const std::string& fault, const std::string& flags) {
        return fmt::format("mpirun -np 2 allreduce_test {0} : -np 1 env {1} allreduce_test {0}",
                           "--backend mpi " + flags, mpi_fault(fault));
    }

    Report with_faulty_last(const std::string& fault, const std::string& flags) const {
        return run(job_with_faulty_last(fault, flags));
    }
};

TEST_F(Hangs, AStallInMpiInitNamesThePhase) {
    const Report report = with_faulty_last("stall-init", "--start-timeout 2");

    EXPECT_TRUE(ends_as(report, "HUNG"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("MPI_Init")));
    expect_stored(report, 0);
}

TEST_F(Hangs, AStallInACollectiveNamesTheSizeAndIteration) {
    const Report report = with_faulty_last("stall 2 4096 0", "-b 1K -e 8K -T 2");

    EXPECT_TRUE(ends_as(report, "HUNG"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(HasSubstr("inside the same call"), HasSubstr("4 KiB"),
                                                     HasSubstr("iteration 1 of 1"))));
    expect_stored(report, 2);
}

TEST_F(Hangs, ARankThatIsBehindTheOthersIsNamed) {
    const Report report = on_mpi(2, "broadcast_test -b 8 -e 64 -T 2", mpi_fault("stall 1 64 0"));

    EXPECT_TRUE(ends_as(report, "HUNG"));
    EXPECT_THAT(report.findings(), ElementsAre(StartsWith("rank 1 on " + host() + " is behind")));
}

TEST_F(Hangs, AStallInMpiFinalizeIsStillInTimeForTheVerdict) {
    // When ranks exit inside MPI_Finalize, Open MPI 4.1's mpirun sometimes crashes or hangs in PMIx_server_finalize.
    // By then all ranks have exited and it has printed their exit code, so the test takes the code from there.
    const Report report = run(fmt::format(R"(: >err; {} 2>err & job=$!
        while kill -0 $job 2>/dev/null && ! grep -q 'Exit code: *[0-9]' err; do sleep 0.05; done
        code=$(awk '/Exit code:/ {{ print $3 }}' err)
        if [[ -n $code ]]; then kill -KILL $job 2>/dev/null; wait $job; else wait $job; code=$?; fi
        cat err >&2; exit $code)",
                                          job_with_faulty_last("stall-finalize", "-e 16 -T 2")));

    EXPECT_TRUE(ends_as(report, "HUNG"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("MPI_Finalize")));
    expect_stored(report, 2);
}

TEST_F(Hangs, AStallInNcclNamesThePhase) {
    if (!built_with_cuda) GTEST_SKIP() << "built without CUDA";
    for (const auto& [fault, phase, lines] : {std::tuple("init-hang", "creating the communicator", 0),
                                              {"hang,bytes=32", "32 B", 2},
                                              {"destroy-hang", "closing the communicator", 4}}) {
        const Report report =
            on_fake_gpus(2, "allreduce_test -g 2 -e 64 -T 2", fmt::format("FAKE_NCCL_FAULT={},rank=3", fault));
        EXPECT_TRUE(ends_as(report, "HUNG"));
        EXPECT_THAT(report.findings(), ElementsAre(HasSubstr(phase)));
        expect_stored(report, lines);
    }
}

TEST_F(Hangs, AStoppedOrKilledRankIsNamedEvenIfItIsRank0) {
    // A death must be noticed long before its deadline.
    for (const auto& [signal, timeout_s, state] : {std::tuple("STOP", 2, "not responding"), {"KILL", 1000, "gone"}}) {
        for (const int rank : {0, 2}) {
            const Report report =
                interrupt(fmt::format("OMPI_MCA_odls_base_sigkill_timeout=1 mpirun -np 3 {} --backend mpi -T {}",
                                      long_sweep, timeout_s),
                          fmt::format("kill -{} $(pid {})", signal, rank));
            EXPECT_THAT(report.after("# Verdict: "), ElementsAre("HUNG")) << report;
            EXPECT_THAT(report.findings(),
                        ElementsAre(StartsWith(fmt::format("rank {} on {} is {}", rank, host(), state))));
            expect_stored(report, 3);
        }
    }
}

TEST_F(Hangs, ALoopThatIsSlowButHealthyOutlastsTheTimeout) {
    if (!built_with_cuda) GTEST_SKIP() << "built without CUDA";

    const Report report =
        on_fake_gpus(2, "allreduce_test --size 8 --placement out -n 15 -T 2", "FAKE_NCCL_DELAY_US=300000");

    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_GT(15 * std::stod(report.lines.at(0).out.time_us), 2e6) << "the loop was shorter than the timeout";
}

TEST_F(Hangs, ALongWarmUpAtTheStartOfARunOutlastsTheTimeout) {
    if (!built_with_cuda) GTEST_SKIP() << "built without CUDA";

    EXPECT_TRUE(
        ends_as(on_fake_gpus(2, "allreduce_test --size 8 --placement out -w 15 -n 1 -T 2", "FAKE_NCCL_DELAY_US=300000"),
                "PASS"));
}

TEST_F(Hangs, AJobThatWasSuspendedAsAWholeGoesOn) {
    for (const char* launcher : {"", "mpirun -np 2"}) {
        const Report report = interrupt(fmt::format("{} {} --backend mpi -T 1", launcher, long_sweep),
                                        "kill -TSTP $job; sleep 10; kill -CONT $job; sleep 0.5; kill -TERM $(pid 0)");
        EXPECT_EQ(report.exit_code, 143) << report;
        EXPECT_THAT(report.findings(), ElementsAre(StartsWith("the job was ended by signal 15")));
    }
}

TEST_F(Hangs, AStandbyStoresTheRunWhereProcess0WouldHave) {
    interrupt(fmt::format("OMPI_MCA_odls_base_sigkill_timeout=1 mpirun -np 1 {0} --results named.h5 : -np 1 {0}",
                          std::string(long_sweep) + " --backend mpi"),
              "kill -KILL $(pid 0)");

    EXPECT_THAT(run("rollcall show named.h5 --run last").after("# Verdict: "), ElementsAre("HUNG"));
}

TEST_F(Hangs, WithoutTheSideChannelItWarnsAndKeepsTheDeadline) {
    const Report healthy = with_faulty_last("firewall", "-e 16");
    EXPECT_TRUE(ends_as(healthy, "PASS"));
    EXPECT_THAT(healthy.err, StartsWith("warning: the watchdog's TCP side channel"));

    const Report hung =
        run(fmt::format("mpirun -np 1 env {1} {0} : -np 1 env {2} {0}", "allreduce_test --backend mpi -e 64 -T 2",
                        mpi_fault("firewall"), mpi_fault("stall 1 32 0")));
    EXPECT_THAT(hung.findings(), Contains(HasSubstr("no side channel"))) << hung;
    EXPECT_EQ(hung.exit_code, 5);
    EXPECT_EQ(run("rollcall show --run last").lines.size(), 2U);
}

TEST_F(Hangs, WithoutTheSideChannelThereIsStillOneVerdictAndNoCleanExit) {
    const auto with_fault = [&](const char* fault) {
        return run(fmt::format("OMPI_MCA_odls_base_sigkill_timeout=1 mpirun -np 1 env {1} {0} : -np 1 env {2} {0}",
                               "allreduce_test --backend mpi -e 64 -T 2", mpi_fault("firewall"), mpi_fault(fault)));
    };

    const Report failed = with_fault("error 1 32 0");
    EXPECT_EQ(failed.exit_code, 4);
    EXPECT_LE(failed.after("# Verdict: ").size(), 1U) << failed;
    EXPECT_THAT(failed.err, HasSubstr("error: rank 1 on " + host()));

    const Report stalled = with_fault("stall-finalize");
    EXPECT_EQ(stalled.exit_code, 5) << stalled;
    EXPECT_THAT(stalled.err, HasSubstr("MPI_Finalize"));
}

using Signals = Hangs;

TEST_F(Signals, TermOrIntToAnyRankStoresWhatIsFinished) {
    for (const auto& [signal, rank] : {std::pair(15, 0), {2, 1}}) {
        const Report report = interrupt(fmt::format("mpirun -np 2 {} --backend mpi", long_sweep),
                                        fmt::format("kill -{} $(pid {})", signal, rank));
        EXPECT_EQ(report.exit_code, 128 + signal) << report;
        EXPECT_THAT(report.after("# Verdict: "), ElementsAre("INCOMPLETE"));
        expect_stored(report, 3);
    }
}

TEST_F(Signals, WrongDataFoundBeforeASignalStillGivesCorrupt) {
    const Report report =
        interrupt(fmt::format("{} {} --backend mpi", mpi_fault("flip 0 8 0"), long_sweep), "kill -TERM $job");

    EXPECT_TRUE(ends_as(report, "CORRUPT"));
}

TEST_F(Signals, WrongDataGivesCorruptEvenWhenTheRunCannotBeStoredInTime) {
    scratch.write("results.h5.lock/another-job/held", "");

    const Report report =
        interrupt(fmt::format("{} {} --backend mpi", mpi_fault("flip 0 8 0"), long_sweep), "kill -TERM $job");

    EXPECT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_THAT(report.notes(), Contains(HasSubstr("rollcall recover")));
}

TEST_F(Signals, AfterSigkillRecoverStoresThePrintedRows) {
    const Report report = interrupt(fmt::format("{} --backend mpi", long_sweep), "kill -KILL $job");
    ASSERT_THAT(report.after("# Verdict: "), IsEmpty());

    EXPECT_EQ(run("rollcall recover").exit_code, 0);

    const Report stored = run("rollcall show --run last");
    EXPECT_THAT(stored.after("# Verdict: "), ElementsAre("INCOMPLETE"));
    EXPECT_GE(stored.lines.size(), report.lines.size());
}

}  // namespace
}  // namespace rollcall::testing
