#include <fmt/format.h>

#include "programs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;

std::vector<std::string> checked(const Report& report, std::string_view name) {
    return report.after(fmt::format("#   {:15} ", name));
}

auto finding_on_gpu(std::string_view bus, std::string_view problem) {
    return ::testing::ContainsRegex(fmt::format("^GPU 0000:{}:00.0 on [^ ]+: {}", bus, problem));
}

using Preflight = ProgramTest;

TEST_F(Preflight, RunsInHostMemoryAndIsShownAgain) {
    const Report report = on_mpi(2, "preflight_test --tag rack=7", "NCCL_SOCKET_IFNAME==lo");
    EXPECT_TRUE(ends_as(report, "PASS"));
    ASSERT_THAT(report.lines, SizeIs(3));
    EXPECT_EQ(report.lines.back().out.wrong, "0");
    EXPECT_THAT(checked(report, "socket_ifname"), ElementsAre(HasSubstr("selects lo")));
    EXPECT_THAT(report.out, Not(HasSubstr("--min-busbw")));
    EXPECT_EQ(run("rollcall show --test preflight --tag rack=7 --run last").after("#   "), report.after("#   "));
    EXPECT_THAT(run("rollcall report -o r.md >&2 && cat r.md").out, HasSubstr("selects lo"));
}

TEST_F(Preflight, RefusesOtherProgramsFlagsAndKeepsStrictToItself) {
    for (const auto& [program, flag] :
         {std::pair("preflight_test", "--size"), std::pair("allreduce_test", "--strict")}) {
        const Report report = run(fmt::format("{} {}", program, flag));
        EXPECT_EQ(report.exit_code, 2);
        EXPECT_THAT(report.err, AllOf(StartsWith("error: "), HasSubstr(flag)));
    }
}

class PreflightOnGpus : public FakeGpuTest {
protected:
    Report alone(const std::string& settings, const std::string& flags = "") const {
        return run(fmt::format("{} with-fake-gpus --gpus 4 preflight_test {}", settings, flags));
    }
};

TEST_F(PreflightOnGpus, TheChecksAloneOpenNoGpu) {
    EXPECT_TRUE(ends_as(alone("FAKE_GPU_START=1"), "ERROR"));
    const Report report = alone("FAKE_GPU_START=1", "--checks-only");
    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.notes(), Contains(StartsWith("no data was sent")));
}

TEST_F(PreflightOnGpus, NamesEachFaultThatNvmlReportsAndStillRunsTheAllreduce) {
    const Report report = alone(
        "FAKE_GPU_BUSY=200000000@0 FAKE_NVML_ECC=2@1 FAKE_NVML_REMAP=1@2 FAKE_NVML_CLOCKS=1,72@0 "
        "FAKE_NVML_LINKS_DOWN=2@1 FAKE_NVML_LOST=1@3 FAKE_NVML_FABRIC=3,2@2");
    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(),
                ::testing::IsSupersetOf(
                    {finding_on_gpu("30", "NVML says 'GPU is lost'"), finding_on_gpu("18", "74% of the memory"),
                     finding_on_gpu("20", "2 uncorrected"), finding_on_gpu("28", "bad memory is waiting"),
                     finding_on_gpu("18", "the hardware has lowered"), finding_on_gpu("20", "16 NVLinks up")}));
    EXPECT_THAT(checked(report, "fabric_manager"), Contains(HasSubstr("28:00.0: the GPU has not joined")));
    EXPECT_THAT(checked(report, "peer_access"), ElementsAre(StartsWith("OK")));
    EXPECT_THAT(report.lines, SizeIs(3));
}

TEST_F(PreflightOnGpus, WithoutNvmlStrictIsIncomplete) {
    const Report report = alone("FAKE_NVML_INIT=9", "--strict");
    EXPECT_TRUE(ends_as(report, "INCOMPLETE"));
    EXPECT_THAT(checked(report, "ecc"), ElementsAre(StartsWith("not checked: NVML says")));
}

TEST_F(PreflightOnGpus, StoresTheChecksEvenIfTheAllreduceFails) {
    const std::pair<const char*, const char*> endings[] = {{"FAKE_GPU_NO_DRIVER=1 CUDA_VISIBLE_DEVICES=0", "ERROR"},
                                                           {"FAKE_NCCL_FAULT=hang,rank=1", "HUNG"},
                                                           {"FAKE_NCCL_FAULT=flip,rank=1", "CORRUPT"}};
    for (const auto& [settings, verdict] : endings) {
        const Report report = alone(settings, std::string_view(verdict) == "HUNG" ? "-T 2" : "");
        EXPECT_TRUE(ends_as(report, verdict));
        EXPECT_THAT(checked(report, "stack"), SizeIs(1));
        EXPECT_EQ(checked(run("rollcall show --run last"), "stack"), checked(report, "stack"));
        EXPECT_THAT(report.findings(),
                    Not(Contains(HasSubstr("preflight_test"))));  // preflight_test has no flags to repeat a row
    }
}

TEST_F(PreflightOnGpus, NamesTheFaultyPartOfAModelledMachine) {
    const std::tuple<const char*, const char*, const char*> faults[] = {
        {"dgx-b200", "FAKE_NVML_LINKS_DOWN=18@3", "^GPU 0000:61:00.0 on [^ ]+: 0 NVLinks up"},
        {"gb200-nvl72", "FAKE_NVML_FABRIC_STATUS=23@1", "^GPU 0009:01:00.0 on .*refused.*Insufficient Resources"},
        {"aws-p5", "FAKE_RDMA_MISSING=rdmap80s0", "^NIC 0000:50:00.0 on .*no RDMA device"},
        {"dgx-h100", "FAKE_PCI_UPLINK_WIDTH=4@mlx5_0", "^PCIe switch 0000:16:00.0 on .*x4 instead of x16"},
        {"pcie-l40s", "FAKE_GPU_BUSY=200000000@0 FAKE_NVML_HIDES_PROCESSES=1", "^GPU 0000:01:00.0 on .*container"}};
    for (const auto& [machine, fault, finding] : faults) {
        const Report report = run(fmt::format("{} with-fake-gpus --machine {} preflight_test", fault, machine));
        EXPECT_TRUE(ends_as(report, "ERROR"));
        EXPECT_THAT(report.findings(), Contains(::testing::ContainsRegex(finding)));
    }
}

TEST_F(PreflightOnGpus, PageCacheMakesNoGpuBusyButAProcessBesideItDoes) {
    const std::string tray = " with-fake-gpus --machine gb200-nvl72 preflight_test";
    const Report idle = run("FAKE_GPU_PAGE_CACHE=99" + tray);
    EXPECT_TRUE(ends_as(idle, "PASS"));
    EXPECT_THAT(idle.lines, SizeIs(3));
    EXPECT_THAT(idle.out, Not(HasSubstr("another process")));
    EXPECT_THAT(run("FAKE_GPU_PAGE_CACHE=20 FAKE_GPU_BUSY=200000000@1" + tray).findings(),
                ElementsAre(AllOf(StartsWith("GPU 0009:01:00.0"), HasSubstr("74% of the memory"))));
}

TEST_F(PreflightOnGpus, TwoMigInstancesOfOneGpuAreTwoRanksAndOneCheckedGpu) {
    const Report report = run(
        "FAKE_NCCL_VERSION=22809 FAKE_NVML_MIG=2 FAKE_NVML_ECC=1 with-fake-gpus --gpus 1 mpirun -np 2 preflight_test");
    EXPECT_THAT(report.findings(), ElementsAre(finding_on_gpu("18", "1 uncorrected")));
    EXPECT_THAT(report.lines, SizeIs(3));
    EXPECT_THAT(report.notes(), Not(Contains(HasSubstr("share GPUs"))));
}

/// host0 and host1, each with two processes, in namespaces of the test's own.
class PreflightOnTwoHosts : public FakeGpuTest {
protected:
    void SetUp() override {
        FakeGpuTest::SetUp();
        scratch.write("host",
                      "n=$((OMPI_COMM_WORLD_RANK / 2)); echo host$n >/proc/sys/kernel/hostname || exit\n"
                      "[ $n = 0 ] || eval \"$SECOND\" || exit; exec \"$@\"");
        if (run("unshare -Ur unshare -u env OMPI_COMM_WORLD_RANK=0 sh host true").exit_code != 0)
            GTEST_SKIP() << "namespaces cannot be made here";
    }

    /// `second` is a command that host1's processes run first.
    Report across(const std::string& second, const std::string& flags = "", const char* machine = "k8s-pod") const {
        return run(fmt::format(
            "SECOND='{}' unshare -Ur with-fake-gpus --machine {} mpirun -np 4 unshare -u sh host preflight_test {}",
            second, machine, flags));
    }
};

TEST_F(PreflightOnTwoHosts, AMissingNicFailsItsHostWithoutAMajority) {
    const Report report = across("export FAKE_PCI_MISSING=rdmap80s0", "", "aws-p5");
    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(StartsWith("NIC 0000:50:00.0 (rdmap80s0 on other hosts) on host1: ")));
}

TEST_F(PreflightOnTwoHosts, AJobNeedsNoDeviceThatManagesTheNvswitches) {
    const Report report = across("export FAKE_RDMA_NO_VERBS=mlx5_0,mlx5_1,mlx5_2,mlx5_3", "", "dgx-b200");
    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.after("#   rdma_ports "), Contains(::testing::EndsWith("OK: 10 active ports for NCCL")));
}

TEST_F(PreflightOnTwoHosts, TwoRacksPassAndTwoCliquesInOneRackDoNot) {
    EXPECT_TRUE(ends_as(across("export FAKE_NVML_CLUSTER=2", "", "gb200-nvl72"), "PASS"));
    EXPECT_THAT(across("export FAKE_NVML_CLIQUE=7", "", "gb200-nvl72").findings(),
                ElementsAre(StartsWith("host0 and host1: the GPUs of one rack are divided")));
}

TEST_F(PreflightOnTwoHosts, APluginOnOneHostGivesTwoGroupsAndPasses) {
    const Report report = across("export NCCL_NET_PLUGIN=libnvidia-ml.so.1");
    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.out, HasSubstr("Hosts grouped by hardware and settings"));
    EXPECT_THAT(report.after("#   host"),
                Contains(AllOf(HasSubstr(": net_plugin is "), HasSubstr("libnvidia-ml"), HasSubstr("none"))));
}

TEST_F(PreflightOnTwoHosts, TheHostThatCannotReadTheTuningFileIsNamed) {
    scratch.write("tuning.csv", "allreduce,0,-1,tree,simple,0,-1,-1\n");
    scratch.write("host",
                  "export NCCL_TUNER_PLUGIN=$FAKE_GPU_LIBS/../lib/libnccl-tuner-rollcall.so\n"
                  "export ROLLCALL_TUNING_FILE=tuning.csv\n" +
                      scratch.read("host"));
    EXPECT_TRUE(ends_as(across("true"), "PASS"));
    const Report report = across("cd /");
    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(StartsWith("host1: the tuning file 'tuning.csv' is not used")));
}

TEST_F(PreflightOnTwoHosts, ALowMemlockLimitFailsOnlyItsHost) {
    const Report report = across("prlimit --pid $$ --memlock=32768:");
    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(),
                ElementsAre(AllOf(StartsWith("host1: locked memory is limited to 32 KiB"), HasSubstr("limits.conf"))));
}

TEST_F(PreflightOnTwoHosts, AHangInNvmlNamesItsHost) {
    const Report report = across("export FAKE_NVML_HANG=1@1", "-T 2");
    EXPECT_TRUE(ends_as(report, "HUNG"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(StartsWith("rank 2 on host1 is behind"), HasSubstr("NVML"))));
}

}  // namespace
}  // namespace rollcall::testing
