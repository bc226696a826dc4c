#include <fmt/format.h>

#include "programs.hpp"
#include "ranks/backend_choice.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

using SetUpFaults = ProgramTest;
using GpuFaults = FakeGpuTest;
using MpiFaults = ProgramTest;
using Storing = ProgramTest;

TEST_F(SetUpFaults, TheDefaultIsMpiWithoutAGpuButAnErrorIfOneIsExpected) {
    if (!gpu_evidence({}).empty()) GTEST_SKIP() << "this host has a GPU";
    const Report plain = run("allreduce_test -e 16");
    EXPECT_TRUE(ends_as(plain, "PASS"));
    EXPECT_THAT(plain.notes(), Contains(HasSubstr("no GPU was found")));

    for (const char* command : {"CUDA_VISIBLE_DEVICES=0 mpirun -np 2 allreduce_test", "allreduce_test -g 1",
                                "ROLLCALL_BACKEND=nccl allreduce_test",
                                "mpirun -np 1 allreduce_test : -np 1 env SLURM_GPUS_ON_NODE=8 allreduce_test"}) {
        const Report report = run(command);
        EXPECT_TRUE(ends_as(report, "ERROR"));
        EXPECT_THAT(report.findings(), ElementsAre(StartsWith(host() + ": "))) << report;
        EXPECT_THAT(report.lines, IsEmpty());
    }
}

TEST_F(SetUpFaults, TheWrongNumberOfRanksIsAnErrorThatIsStored) {
    const Report report = on_mpi(2, "allreduce_test --expect-ranks 16");

    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.lines, IsEmpty());
    EXPECT_THAT(run("rollcall show --run last").findings(), ElementsAre(HasSubstr("is 16, but the job has 2 ranks")));
}

TEST_F(GpuFaults, AMissingDriverGpuOrLibraryIsOneFindingThatNamesTheHost) {
    scratch.write("broken/libnccl.so.2", "not a library");
    const std::pair<const char*, const char*> cases[] = {{"FAKE_GPU_NO_DRIVER=1", "no NVIDIA driver"},
                                                         {"FAKE_GPU_COUNT=0", "no GPU is visible"},
                                                         {"FAKE_NCCL_VERSION=21701", "NCCL 2.17.1"},
                                                         {"LD_LIBRARY_PATH=broken:$FAKE_GPU_LIBS", "cannot load NCCL"}};
    for (const auto& [setting, cause] : cases) {
        const Report report = on_fake_gpus(2, fmt::format("env {} allreduce_test -g 1", setting));
        EXPECT_TRUE(ends_as(report, "ERROR"));
        EXPECT_THAT(report.findings(), ElementsAre(AllOf(StartsWith(host()), HasSubstr(cause))));
    }
}

TEST_F(GpuFaults, TooFewGpusIsOneFindingBeforeNcclStarts) {
    const Report same = on_fake_gpus(2, "allreduce_test", "CUDA_VISIBLE_DEVICES=3 FAKE_NCCL_TRACE=trace");
    EXPECT_TRUE(ends_as(same, "ERROR"));
    EXPECT_THAT(same.findings(), ElementsAre(AllOf(HasSubstr("processes 0-1 on " + host()), HasSubstr("GPU-"))));
    EXPECT_THAT(scratch.read("trace"), Not(HasSubstr("ncclCommInit")));

    const Report greedy = on_fake_gpus(8, "allreduce_test -g 8");
    EXPECT_TRUE(ends_as(greedy, "ERROR"));
    EXPECT_THAT(greedy.findings(), ElementsAre(HasSubstr(host() + " has 8 GPUs but needs 64")));
}

TEST_F(GpuFaults, TooFewCpusIsNotedAndRepeatedInTheSlowFinding) {
    const Report report =
        run("taskset -c $(taskset -cp $$ | grep -o '[0-9]*$') with-fake-gpus allreduce_test -g 2 -e 8 --min-busbw 1e9");

    EXPECT_TRUE(ends_as(report, "SLOW"));
    EXPECT_THAT(report.notes(), Contains(HasSubstr("--cpus-per-task")));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("--cpus-per-task")));
}

TEST_F(GpuFaults, AGpuThatIsListedButAbsentMakesTheRunIncomplete) {
    const Report report = run("CUDA_VISIBLE_DEVICES=0,1,2,3 with-fake-gpus --gpus 3 allreduce_test -e 8");

    EXPECT_TRUE(ends_as(report, "INCOMPLETE"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("3 GPUs of the 4")));
    EXPECT_TRUE(ends_as(run("CUDA_VISIBLE_DEVICES=0,1,-1,3 with-fake-gpus allreduce_test -e 8"), "PASS"));
}

TEST_F(GpuFaults, AFailedCallNamesItsRankAndKeepsTheFinishedRows) {
    for (const auto& [kind, rank] : {std::pair("error", 0), {"error", 3}, {"async", 0}, {"async", 3}}) {
        const Report report = on_fake_gpus(2, "allreduce_test -g 2 -b 1K -e 8K",
                                           fmt::format("FAKE_NCCL_FAULT={},rank={},bytes=4096", kind, rank));
        EXPECT_TRUE(ends_as(report, "ERROR"));

        const Report stored = run("rollcall show --run last");
        EXPECT_THAT(stored.findings(), ElementsAre(StartsWith(fmt::format("rank {} on {}: ", rank, host())))) << report;
        EXPECT_EQ(stored.lines.size(), 2U);
    }
}

TEST_F(GpuFaults, LoadingAKernelDoesNotHideTheFailureOfTheFirstCall) {
    const Report report =
        on_fake_gpus(2, "allreduce_test --size 4K -w 0 --check-every -T 30", "FAKE_NCCL_FAULT=async,rank=1,bytes=4096");

    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(StartsWith("rank 1 on " + host())));
}

TEST_F(GpuFaults, AFailureToJoinEndsTheRanksThatWait) {
    const Report report = on_fake_gpus(2, "allreduce_test", "FAKE_NCCL_FAULT=init-error,rank=1");

    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(StartsWith("rank 1 on " + host())));
    EXPECT_EQ(run("rollcall show --run last").findings(), report.findings());
}

TEST_F(GpuFaults, APlacementThatFinishedIsKeptWhenTheNextFails) {
    const Report report = on_fake_gpus(2, "allreduce_test --size 4K -n 1", "FAKE_NCCL_FAULT=error,rank=1,after=3");

    EXPECT_TRUE(ends_as(report, "ERROR"));
    const Report stored = run("rollcall show --run last");
    EXPECT_EQ(stored.lines.at(0).out.wrong, "0");
    EXPECT_EQ(stored.lines.at(0).in.time_us, "N/A");
}

TEST_F(MpiFaults, AFailedCallEndsTheRanksThatWaitAndTheRowsAreKept) {
    const Report report = on_mpi(2, "allreduce_test -b 1K -e 8K", mpi_fault("error 1 4096 0"));
    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(StartsWith("rank 1 on " + host() + ": MPI_Allreduce failed")));
    EXPECT_EQ(run("rollcall show --run last").lines.size(), 2U);
}

TEST_F(Storing, AReaderThatGoesAwayLosesNoResult) {
    run("allreduce_test --backend mpi -e 1K | true");

    EXPECT_EQ(run("rollcall show --run last").lines.size(), 8U);
}

TEST_F(Storing, ConcurrentSingleProcessRunsAllStartAndAreAllStored) {
    const Report report = run("mkdir tmp; seq 24 | TMPDIR=$PWD/tmp xargs -P 8 -I{} allreduce_test --backend mpi -e 8");

    EXPECT_EQ(report.after("# Verdict: "), std::vector<std::string>(24, "PASS")) << report.err;
    EXPECT_EQ(run("rollcall show | grep -c PASS").out, "24\n");
    EXPECT_EQ(run("ls tmp").out, "");
}

TEST_F(Storing, TheFlagWinsOverTheVariableAndNoneStoresNothing) {
    run("export ROLLCALL_BACKEND=mpi ROLLCALL_RESULTS=a.h5; allreduce_test -e 8 --results none");
    EXPECT_THAT(scratch.names(), IsEmpty());

    run("export ROLLCALL_BACKEND=mpi ROLLCALL_RESULTS=a.h5; allreduce_test -e 8; allreduce_test -e 8 --results b.h5 "
        "--csv b.csv");
    EXPECT_THAT(scratch.names(), ElementsAre("a.h5", "b.csv", "b.h5"));
    EXPECT_EQ(run("wc -l < b.csv").out, "3\n");
}

TEST_F(Storing, AFileThatFailsLaterMakesTheRunIncomplete) {
    const Report report = on_mpi(1, "allreduce_test -e 64 --csv /dev/full");

    EXPECT_TRUE(ends_as(report, "INCOMPLETE"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("/dev/full")));
    EXPECT_EQ(run("rollcall show --run last").lines.size(), 4U);
}

}  // namespace
}  // namespace rollcall::testing
