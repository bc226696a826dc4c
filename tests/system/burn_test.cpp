#include <fmt/format.h>

#include <algorithm>
#include <regex>
#include <set>

#include "core/bytes.hpp"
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
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

constexpr const char* only_bf16 = "--phases compute --types bf16";

RunRecord last_burn_run(const Scratch& scratch) {
    const std::filesystem::path file = scratch.path() / "results.h5";
    return read_run(file, list_runs(file).back().run_id);
}

/// `compute bf16`, for each kind of work in which that rank verified something.
std::set<std::string> work_done(const RunRecord& record, int rank) {
    std::set<std::string> done;
    for (const BurnRow& row : record.burn_rows) {
        if (row.rank == rank && row.operations > 0) done.insert(row.phase + " " + row.work);
    }
    return done;
}

std::set<std::string> gpus_named_by(const Report& report) {
    const std::regex gpu("GPU [0-9]+");
    std::set<std::string> named;
    for (const std::string& text : report.findings())
        named.insert(std::sregex_token_iterator(text.begin(), text.end(), gpu), std::sregex_token_iterator());
    return named;
}

class Burn : public FakeGpuTest {
protected:
    /// The GPUs are small unless `settings` says otherwise, because a CPU writes and verifies all of their memory.
    static std::string job(int processes, int gpus, const std::string& flags, const std::string& settings = "") {
        return fmt::format("env FAKE_GPU_MEMORY={} {} with-fake-gpus --gpus {} {} burn_test --seed 1 {}", 16 * MiB,
                           settings, gpus, processes > 1 ? fmt::format("mpirun -np {}", processes) : "", flags);
    }

    Report burn(const std::string& flags, const std::string& settings = "") const {
        return run(job(1, 4, flags, settings));
    }

    /// Runs `action` once `condition` holds. `pid R` gives the process of rank R.
    Report interrupt(const std::string& command, const std::string& condition, const std::string& action) const {
        return run(fmt::format(R"(: >out; : >trace; {} >out & job=$!
            pid() {{ awk -v rank=$1 '$2 == "Rank" && $3 == rank {{ print $7 }}' out; }}
            until {}; do kill -0 $job || break; sleep 0.05; done
            {}; wait $job; code=$?; cat out; exit $code)",
                               command, condition, action));
    }

    RunRecord stored() const { return last_burn_run(scratch); }
};

class BurnOnEachClock : public Burn, public ::testing::WithParamInterface<int> {
protected:
    Report burn_with(const std::string& fault, const std::string& flags) const {
        return burn(flags, fmt::format("FAKE_GPU_VIRTUAL_CLOCK={} {}", GetParam(), fault));
    }
};

INSTANTIATE_TEST_SUITE_P(Clocks, BurnOnEachClock, ::testing::Values(0, 1),
                         [](const auto& clock) { return clock.param == 1 ? "Virtual" : "Real"; });

TEST_P(BurnOnEachClock, HealthyGpusPassEveryKindOfWork) {
    const Report report = burn_with("", "--duration 2");
    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.notes(), Contains(HasSubstr("cannot prove that a GPU never errs")));

    const RunRecord record = stored();
    for (int rank = 0; rank < 4; ++rank) {
        EXPECT_THAT(work_done(record, rank),
                    IsSupersetOf({"compute bf16", "compute fp16", "compute tf32", "compute fp32", "compute fp64",
                                  "compute int8", "compute fp8", "memory patterns", "memory from_host",
                                  "memory to_host", "collectives allreduce", "overlap allreduce", "overlap bf16"}));
        EXPECT_GE(std::ranges::count(record.telemetry, rank, &TelemetrySample::rank), 2);
    }
    for (const BurnRow& row : record.burn_rows) {
        if (row.phase == BurnRow::compute) {
            EXPECT_NEAR(row.rate, 0.002, 1e-5) << row.work;
        } else if (row.work == BurnRow::patterns) {
            EXPECT_GT(row.bytes, 12 * MiB) << "of the 15 MiB that cuBLAS and the collectives leave";
        }
    }
    EXPECT_THAT(report.after("#   overlap "), Not(IsEmpty()));
    EXPECT_EQ(run("rollcall show --run last").after("#   "), report.after("#   "));
}

TEST_P(BurnOnEachClock, OneWrongProductIsCorruptAndNamesItsGpu) {
    const Report report = burn_with("FAKE_GEMM_FAULT=flip,device=2,after=3,times=1", "--duration 0.2");
    ASSERT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(StartsWith("GPU 2 on " + host()), HasSubstr("bf16"))));
    EXPECT_THAT(stored().burn_rows, Contains(::testing::Field(&BurnRow::wrong, 1)).Times(1));
    EXPECT_THAT(report.notes(), Not(Contains(HasSubstr("cannot prove"))));
}

TEST_P(BurnOnEachClock, AGpuThatIs15PercentSlowerIsNamed) {
    const Report report = burn_with("FAKE_GEMM_FAULT=slow,device=1,percent=15", "--duration 0.2");
    ASSERT_TRUE(ends_as(report, "SLOW"));
    EXPECT_THAT(gpus_named_by(report), ElementsAre("GPU 1"));
}

TEST_P(BurnOnEachClock, AFlippedBitInMemoryIsCorrupt) {
    const Report report = burn_with("FAKE_MEMORY_FAULT=flip,device=3,times=1,at=99", "--duration 0.1 --phases memory");
    ASSERT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(StartsWith("GPU 3 on "), HasSubstr("memory phase"))));
}

TEST_P(BurnOnEachClock, AFlippedBitInACollectiveOnlyUnderLoadIsCorrupt) {
    const Report report = burn_with("FAKE_NCCL_FAULT=flip,rank=1,load=1", "--duration 0.3 --phases overlap");
    ASSERT_TRUE(ends_as(report, "CORRUPT"));
    for (const BurnRow& row : stored().burn_rows) {
        if (row.wrong == 0) continue;
        EXPECT_EQ(row.phase, BurnRow::overlap) << report;
        EXPECT_EQ(row.rank, 1) << report;
    }
}

TEST_F(Burn, EveryProductIsCountedEvenWhileTheShapeIsChosen) {
    const Report report =
        burn("--duration 0.1 --phases overlap", "FAKE_NCCL_TRACE=trace FAKE_GEMM_FAULT=flip,device=0");
    ASSERT_TRUE(ends_as(report, "CORRUPT"));
    std::int64_t products = 0;
    std::int64_t wrong = 0;
    for (const BurnRow& row : stored().burn_rows) {
        if (row.rank != 0 || !row.is_product()) continue;
        products += row.operations;
        wrong += row.wrong;
    }
    EXPECT_EQ(products, Trace(scratch.read("trace")).of("cublasLtMatmul").where("device", "0").size());
    EXPECT_EQ(wrong, products);
}

TEST_F(Burn, AVerySlowGpuKeepsTheShapeOfItsPeers) {
    const Report report = burn(fmt::format("--duration 0.1 {}", only_bf16), "FAKE_GEMM_MFLOPS=2000,70@0");
    ASSERT_TRUE(ends_as(report, "SLOW"));
    EXPECT_THAT(gpus_named_by(report), ElementsAre("GPU 0"));
    EXPECT_THAT(stored().burn_rows, Each(::testing::Field(&BurnRow::shape, "128x128x256")));
}

TEST_F(Burn, AWrongCopyNamesTheGpuAndTheDirection) {
    const Report report =
        burn("--duration 0.1 --phases memory --max-memory 8M",
             "FAKE_COPY_FAULT=flip,device=1,direction=to_host,times=1+flip,device=2,direction=from_host,times=1");
    ASSERT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_THAT(report.findings(), UnorderedElementsAre(AllOf(StartsWith("GPU 1 "), HasSubstr("to the host")),
                                                        AllOf(StartsWith("GPU 2 "), HasSubstr("from the host"))));
    EXPECT_THAT(report.notes(), IsSupersetOf({HasSubstr("because of --max-memory"), HasSubstr("leaves out compute")}));
}

TEST_F(Burn, TheMemoryToTestMayBeAPercentage) {
    EXPECT_THAT(burn("--duration 0.1 --phases memory --max-memory 50%").notes(), Contains(HasSubstr("cover 8 MiB of")));
    EXPECT_EQ(burn("--max-memory 101%").exit_code, 2);
}

TEST_F(Burn, OneGpuIsJudgedOnlyByALimitOrABaseline) {
    const auto alone = [&](const std::string& flags, const std::string& settings = "") {
        return run(job(1, 1, fmt::format("--duration 0.1 {} {}", only_bf16, flags), settings));
    };
    const Report first = alone("");
    ASSERT_TRUE(ends_as(first, "PASS"));
    EXPECT_THAT(first.notes(), Contains(HasSubstr("not judged")));
    EXPECT_TRUE(ends_as(alone("--baseline results.h5", "FAKE_GEMM_FAULT=slow,percent=30"), "SLOW"));
    // This baseline has smaller matrices than a healthy GPU would get.
    ASSERT_TRUE(ends_as(alone("--results small.h5", "FAKE_GEMM_FAULT=slow,percent=97"), "PASS"));
    EXPECT_TRUE(ends_as(alone("--baseline small.h5"), "PASS"));
    EXPECT_TRUE(ends_as(alone("--min-tflops bf16=0.003"), "SLOW"));
    EXPECT_TRUE(ends_as(run(job(1, 1, "--duration 0.1 --phases collectives")), "INCOMPLETE"));
}

TEST_F(Burn, ABusyGpuIsNeverOpenedAndTheOthersAreTested) {
    for (const int processes : {1, 3}) {
        const Report report = run("rm -f trace; " + job(processes, 3, "--duration 0.1 --types fp32",
                                                        "FAKE_NVML_PROCESS=20000000@0 FAKE_NCCL_TRACE=trace"));
        ASSERT_TRUE(ends_as(report, "INCOMPLETE"));
        EXPECT_THAT(gpus_named_by(report), ElementsAre("GPU 0"));
        EXPECT_THAT(report.notes(), Contains(StartsWith("the collectives are not tested")));
        EXPECT_EQ(Trace(scratch.read("trace")).of("cudaMalloc").where("device", "0").size(), 0);
        EXPECT_THAT(work_done(stored(), 0), IsEmpty());
        EXPECT_THAT(work_done(stored(), 2), SizeIs(4));
    }
}

TEST_F(Burn, AGpuThatIsTooHotGetsNoMoreLoad) {
    const Report report = run(job(2, 2, "--duration 1 --types bf16", "FAKE_NVML_TEMPERATURE=94@1"));
    ASSERT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(gpus_named_by(report), ElementsAre("GPU 1"));
    EXPECT_THAT(report.notes(), Contains(HasSubstr("too hot")));
    EXPECT_THAT(work_done(stored(), 0), SizeIs(4));
    EXPECT_THAT(work_done(stored(), 1), Not(Contains("memory to_host")));
}

TEST_F(Burn, WorkThatCannotRunIsNeverACleanPass) {
    for (const char* version : {"12", "13"}) scratch.write(fmt::format("broken/libcublasLt.so.{}", version), "junk");
    const Report no_library = run(fmt::format(
        "FAKE_GPU_MEMORY={} with-fake-gpus --gpus 2 env LD_LIBRARY_PATH=broken:$FAKE_GPU_LIBS burn_test --duration 0.1",
        48 * MiB));
    ASSERT_TRUE(ends_as(no_library, "INCOMPLETE"));
    EXPECT_THAT(no_library.findings(), ElementsAre(HasSubstr("cuBLAS")));
    EXPECT_THAT(work_done(stored(), 1), IsSupersetOf({"memory patterns", "collectives allreduce"}));

    const std::string flags = "--duration 0.1 --phases compute --types fp32,fp8";
    for (const char* setting : {"FAKE_GEMM_UNSUPPORTED=fp8", "FAKE_GPU_CAPABILITY=80"}) {
        const Report report = run(job(1, 1, flags, setting));
        ASSERT_TRUE(ends_as(report, "INCOMPLETE"));
        EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("fp8")));
    }
}

TEST_F(Burn, AGpuWhoseProductsHangIsNamedWithItsWrongDataAndNoOtherIs) {
    const Report report = run(job(2, 4, "-g 2 --duration 0.2 --phases compute --types bf16,fp64 -T 2",
                                  "FAKE_GEMM_FAULT=flip,device=3,type=bf16,times=1+hang,device=3,type=fp64"));
    ASSERT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_THAT(report.findings(),
                UnorderedElementsAre(AllOf(StartsWith("GPU 3 "), HasSubstr("wrong bf16 products")),
                                     AllOf(StartsWith("GPU 3 "), HasSubstr("hangs in fp64 products in the compute"))));
}

TEST_F(Burn, AFailedProductIsAnErrorOfItsGpu) {
    const Report report =
        run(job(2, 2, fmt::format("--duration 1 {}", only_bf16), "FAKE_GEMM_FAULT=error,device=1,after=5"));
    ASSERT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(HasSubstr("GPU 1 on "), HasSubstr("during bf16 products"))));
}

// While another program has the results file locked, the job lives on for seconds.
TEST_F(Burn, ASignalToOneProcessEndsTheLoadOfAllBeforeTheRunIsStored) {
    scratch.write("results.h5.lock/another-job/held", "");
    const Report report =
        interrupt(job(3, 3, fmt::format("--duration 1h {}", only_bf16), "FAKE_NCCL_TRACE=trace"), "grep -q '^# 0:' out",
                  "kill -TERM $(pid 2); sleep 2; "
                  "grep -c Matmul trace >early; sleep 0.5; grep -c Matmul trace >late");
    EXPECT_EQ(report.exit_code, 143) << report;
    EXPECT_NE(scratch.read("early"), "0\n");
    EXPECT_EQ(scratch.read("early"), scratch.read("late"));
    EXPECT_THAT(report.findings(), ElementsAre(StartsWith("the job was ended by signal 15")));
}

TEST_F(Burn, ASignalOrAKillKeepsTheResultsAndTheWrongDataSoFar) {
    const std::string flags = fmt::format("--duration 1h {}", only_bf16);
    for (const auto& [processes, signal] : {std::pair(3, "TERM"), {1, "KILL"}, {3, "KILL"}}) {
        const Report report =
            interrupt("rm -f results.h5; " + job(processes, 3, flags, "FAKE_GEMM_FAULT=flip,device=2,after=1,times=1"),
                      "grep -q '^# Seen: GPU 2' out && grep -q '^# 0:' out", fmt::format("kill -{} $(pid 0)", signal));
        EXPECT_EQ(run("rollcall recover").exit_code, 0);
        const RunRecord record = stored();
        EXPECT_EQ(record.run.verdict, Verdict::corrupt) << report;
        EXPECT_THAT(work_done(record, 1), ElementsAre("compute bf16")) << report;
    }
}

TEST_F(Burn, RanksThatShareAGpuDivideItsMemory) {
    ASSERT_TRUE(ends_as(run(job(2, 1, "--share-gpus --duration 0.1 --types fp32")), "PASS"));
    EXPECT_THAT(stored().burn_rows, Each(::testing::Field(&BurnRow::bytes, ::testing::Le(8 * MiB))));
}

TEST_F(Burn, HostsWithDifferentGpusGetTheirOwnShapesAndTypes) {
    if (run("unshare -Ur unshare -u sh -c 'echo a >/proc/sys/kernel/hostname'").exit_code != 0)
        GTEST_SKIP() << "namespaces cannot be made here";
    const ReservedPort port;
    scratch.write("host", "echo n$RANK >/proc/sys/kernel/hostname && exec burn_test --duration 0.2");
    scratch.write("job",
                  "RANK=1 FAKE_GPU_NAME=Older FAKE_GPU_CAPABILITY=75 FAKE_GEMM_MFLOPS=50 unshare -u sh host &\n"
                  "RANK=0 unshare -u sh host; code=$?; wait; exit $code");
    const Report report =
        run(fmt::format("WORLD_SIZE=2 ROLLCALL_RENDEZVOUS=127.0.0.1:{} FAKE_GPU_MEMORY={} unshare -Ur "
                        "with-fake-gpus --gpus 2 sh job",
                        port.number, 48 * MiB));
    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.after("# Rates of 2 ranks "), UnorderedElementsAre("(Fake GPU)", "(Older)"));
    EXPECT_THAT(report.notes(), Contains(StartsWith("Older has no products in bf16, tf32 and fp8")));
    EXPECT_THAT(work_done(stored(), 0), Contains("overlap bf16"));
    EXPECT_THAT(work_done(stored(), 3), Contains("overlap fp16"));
}

using BurnInHostMemory = ProgramTest;

TEST_F(BurnInHostMemory, TwoProcessesPassEveryPhase) {
    const Report report = on_mpi(2, "burn_test --duration 2");
    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(work_done(last_burn_run(scratch), 1),
                IsSupersetOf({"compute fp32", "compute fp64", "memory patterns", "memory from_host", "memory to_host",
                              "collectives allreduce", "overlap allreduce", "overlap fp32"}));
}

TEST_F(BurnInHostMemory, AMatrixDoesNotAdviseASearchOfTheFabricForSlowProducts) {
    scratch.write("m.yaml",
                  "name: m\nsizes: [1K]\nlayouts:\n  - processes_per_node: 1\n    tests:\n"
                  "      burn: {flags: --duration 0.1 --phases compute --types fp32 --min-tflops fp32=1000}\n");
    const Report report = run("rollcall matrix --config m.yaml --no-preflight");
    EXPECT_THAT(report.out, AllOf(HasSubstr("Verdict: SLOW"), Not(HasSubstr("run fabric"))));
}

TEST_F(BurnInHostMemory, ProcessesMustAgreeOnTheFlags) {
    const Report report = run("mpirun -np 1 burn_test --backend mpi --duration 1 : -np 1 burn_test --backend mpi");
    ASSERT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("--duration")));
}

TEST_F(BurnInHostMemory, ATerminalGetsOneLineOfProgressThatIsErased) {
    const Report report =
        run("TERM=xterm script -qec 'burn_test --backend mpi --duration 0.6 --phases memory' /dev/null </dev/null");
    EXPECT_THAT(report.out, AllOf(HasSubstr("\r# 0:00:00 of 0:00:01: "), HasSubstr("wrong\x1b[K\r\x1b[K")));
}

}  // namespace
}  // namespace rollcall::testing
