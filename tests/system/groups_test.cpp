// Split jobs, the choice of GPU, and alltoallv's traffic matrix.

#include <fmt/format.h>

#include "programs.hpp"
#include "trace.hpp"
#include "verified_calls.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

/// The number that follows `word` on each rank's line.
std::vector<int> of_each_rank(const Report& report, const std::string& word) {
    std::vector<int> numbers;
    for (const std::string& line : report.after("#  Rank"))
        numbers.push_back(std::stoi(line.substr(line.find(word) + word.size())));
    return numbers;
}

using Groups = FakeGpuTest;
using GroupsOnMpi = ProgramTest;

TEST_F(Groups, TheVariablesDivideProcessesAndTheFlagDividesRanks) {
    const auto groups = [&](const std::string& settings, const std::string& flags) {
        const Report report = on_fake_gpus(2, "all_gather_perf -g 2 -e 1K -n 1 " + flags, settings);
        EXPECT_TRUE(ends_as(report, "PASS"));
        return of_each_rank(report, " Group ");
    };
    EXPECT_THAT(groups("NCCL_TESTS_SPLIT='MOD 2'", ""), ElementsAre(0, 0, 1, 1));
    EXPECT_THAT(groups("NCCL_TESTS_SPLIT='MOD 2' NCCL_TESTS_SPLIT_MASK=e", ""), ElementsAre(0, 0, 0, 0));
    EXPECT_THAT(groups("NCCL_TESTS_SPLIT='MOD 2'", "--split 'MOD 2'"), ElementsAre(0, 1, 0, 1));
}

TEST_F(Groups, OfDifferentSizesAreEachVerified) {
    for (const char* name : {"reducescatter", "scatter", "alltoallv", "sendrecv"}) {
        const std::string command = fmt::format("{}_test --size 1K -n 1 -o all -r all --split /3", name);
        EXPECT_TRUE(passes_with_every_call_verified(on_fake_gpus(1, command + " -g 5")));
        EXPECT_TRUE(passes_with_every_call_verified(on_mpi(5, command)));
    }
    EXPECT_TRUE(passes_with_every_call_verified(on_fake_gpus(2, "hypercube_test --size 1K -g 3 --split /4")));
}

TEST_F(Groups, ASlowGroupIsNamedThoughTheMeanMeetsTheLimit) {
    const Report report = on_fake_gpus(2, "allreduce_test -g 2 --size 12000 --split %2 --min-busbw 5",
                                       "FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=1,3@1,3@3");

    EXPECT_TRUE(ends_as(report, "SLOW"));
    EXPECT_EQ(report.lines.at(0).out.busbw, "6.00");
    EXPECT_THAT(report.findings(),
                ElementsAre(StartsWith(fmt::format("in group 1 (ranks 1,3 on {}), busbw is 4 GB/s", host()))));
}

TEST_F(Groups, ASlowGroupFailsTheMinimumAverageEvenWhenRank0sTimeIsReported) {
    const Report report = on_fake_gpus(1, "all_reduce_perf -g 4 -e 12000 --split %2 -a 0",
                                       "FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=1,3@1,3@3 NCCL_TESTS_MIN_BW=5");

    EXPECT_THAT(report.findings(), ElementsAre(AllOf(StartsWith("in group 1 "), HasSubstr("average busbw is 4 GB/s"))));
}

TEST_F(Groups, WrongDataIsReportedWithTheRankInTheJob) {
    const std::string command = "allreduce_test --size 1K --placement out --split %2";
    for (const Report& report : {on_fake_gpus(2, command + " -g 2", "FAKE_NCCL_FAULT=flip,device=3"),
                                 on_mpi(4, command, mpi_fault("flip 3 1024 0"))}) {
        EXPECT_TRUE(ends_as(report, "CORRUPT"));
        EXPECT_THAT(report.findings(), ElementsAre(AllOf(StartsWith("rank 3 on"), HasSubstr("--split 'MOD 2'"))));
    }
}

TEST_F(GroupsOnMpi, ThatCannotRunOrBeJudgedDoNotPass) {
    EXPECT_THAT(on_mpi(4, "hypercube_test -e 1K --split /3").err, HasSubstr("a group has 3"));
    EXPECT_THAT(on_mpi(4, "reduce_test -e 1K --split /2 -r 2").err, HasSubstr("a group has 2 ranks"));
    EXPECT_TRUE(ends_as(on_mpi(3, "allreduce_test -e 1K --split /2 --max-latency 1e9"), "INCOMPLETE"));
    const Report report =
        run("mpirun -np 1 env NCCL_TESTS_SPLIT=%2 allreduce_test -e 8 --backend mpi : -np 1 allreduce_test -e 8 "
            "--backend mpi");
    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("NCCL_TESTS_SPLIT is MOD 2")));
}

using FirstGpu = FakeGpuTest;

TEST_F(FirstGpu, IsTheOneThatTheVariableNames) {
    EXPECT_THAT(of_each_rank(on_fake_gpus(1, "all_reduce_perf -e 8 -t 2 -g 2", "NCCL_TESTS_DEVICE=3"), " device "),
                ElementsAre(3, 4, 5, 6));
    const Report each = on_fake_gpus(2, "sh -c 'NCCL_TESTS_DEVICE=$((7 - OMPI_COMM_WORLD_RANK)) allreduce_test -e 8'");
    EXPECT_TRUE(ends_as(each, "PASS"));
    EXPECT_THAT(of_each_rank(each, " device "), ElementsAre(7, 6));
}

TEST_F(FirstGpu, MustExistAndNotBeUsedByAnotherProcess) {
    EXPECT_THAT(on_fake_gpus(1, "all_reduce_perf -g 2", "NCCL_TESTS_DEVICE=7").findings(),
                ElementsAre(HasSubstr("it sees only 8")));
    EXPECT_THAT(on_fake_gpus(2, "all_reduce_perf", "NCCL_TESTS_DEVICE=0").findings(),
                ElementsAre(HasSubstr("another process uses the same GPU")));
}

class TrafficMatrixRun : public FakeGpuTest {
protected:
    TrafficMatrixRun() { scratch.write("m.txt", "0 100 50\n8 16 0\n200 0 0\n"); }

    const std::string settings = "NCCL_TESTS_ALLTOALLV_MATRIX_FILE=m.txt NCCL_TESTS_ALLTOALLV_MATRIX_SCALE=2 ";
};

TEST_F(TrafficMatrixRun, SendsTheAmountsInTheMatrix) {
    const Report report = on_fake_gpus(3, "alltoallv_perf -d int8 -n 1 -w 1 -c 0 --placement out",
                                       settings + "NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY=1 FAKE_NCCL_TRACE=trace");

    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_EQ(report.lines.at(0).bytes, 416U);
    EXPECT_THAT(report.after("#   rank="), ElementsAre(StartsWith("0 send_bytes=288 recv_bytes=416 "),
                                                       StartsWith("1 send_bytes=48 recv_bytes=224 "),
                                                       StartsWith("2 send_bytes=400 recv_bytes=96 ")));
    const Trace sends = Trace(scratch.read("trace")).of("ncclSend");
    EXPECT_THAT(sends.where("rank", "0").where("peer", "1").values("count"), ElementsAre("192", "192"));
    EXPECT_THAT(sends.where("rank", "2").values("peer"), UnorderedElementsAre("0", "0"));
}

TEST_F(TrafficMatrixRun, WithoutAMatrixEveryRankHasTheSameTotals) {
    const Report report = on_fake_gpus(1, "alltoallv_perf -g 3 -b 288 -e 288 -n 1 --placement out",
                                       "NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY=1");

    EXPECT_THAT(report.after("#   rank="), ElementsAre(StartsWith("0 send_bytes=288 recv_bytes=288 "),
                                                       StartsWith("1 send_bytes=288 recv_bytes=288 "),
                                                       StartsWith("2 send_bytes=288 recv_bytes=288 ")));
}

TEST_F(TrafficMatrixRun, IsVerifiedOnBothBackEnds) {
    for (const Report& report :
         {on_fake_gpus(1, "alltoallv_test -g 3 -d all", settings), on_mpi(3, "alltoallv_test -d all", settings)}) {
        EXPECT_TRUE(passes_with_every_call_verified(report));
        EXPECT_THAT(report.lines, SizeIs(12));
    }
    EXPECT_THAT(on_mpi(2, "alltoallv_test", settings).notes(), Contains(HasSubstr("the first 2 are used")));
    EXPECT_TRUE(ends_as(on_fake_gpus(3, "alltoallv_perf", settings + "FAKE_NCCL_FAULT=flip,rank=2"), "CORRUPT"));
}

TEST_F(TrafficMatrixRun, IsRefusedWhereItCannotApply) {
    const std::tuple<int, const char*, const char*> cases[] = {{4, "", "has 3 rows, and the job has 4 ranks"},
                                                               {3, "-b 1K -e 2K", "cannot be swept"},
                                                               {3, "--size 400", "needs buffers of 416 bytes"}};
    for (const auto& [ranks, flags, cause] : cases) {
        const Report report = on_mpi(ranks, fmt::format("alltoallv_perf {}", flags), settings);
        EXPECT_EQ(report.exit_code, 2);
        EXPECT_THAT(Report({.out = report.err}).after("error: "), ElementsAre(HasSubstr(cause)));
    }
    scratch.write("m.txt", "1 2\n3\n");
    EXPECT_THAT(on_mpi(2, "alltoallv_perf", settings).err, HasSubstr("'m.txt': line 2"));
    EXPECT_TRUE(ends_as(on_mpi(2, "alltoall_perf -e 1K", settings), "PASS"));
    scratch.write("m.txt", "1 2\n3 4\n");
    EXPECT_TRUE(ends_as(on_mpi(2, "alltoallv_perf", settings), "INCOMPLETE"));
}

}  // namespace
}  // namespace rollcall::testing
