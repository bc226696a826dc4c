#include <fmt/format.h>

#include "judge/faults.hpp"
#include "programs.hpp"
#include "support/stored_runs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Diagnoses : public FakeGpuTest {
protected:
    RunRecord latest() const {
        return read_run(scratch / "results.h5", list_runs(scratch / "results.h5").back().run_id);
    }

    /// The faults of the latest run, each as `GPU 1: symptom`.
    std::vector<std::string> faults() const {
        std::vector<std::string> lines;
        for (const Fault& fault : faults_of(latest()))
            lines.push_back(fmt::format("{}: {}", name_faulty_part(fault), fault.diagnosis.symptom));
        return lines;
    }

    std::vector<std::string> faults_after(const std::string& command, const std::string& settings,
                                          std::string_view verdict) const {
        EXPECT_TRUE(
            ends_as(on_fake_gpus(1, command, "FAKE_GPU_MEMORY=16000000 FAKE_GPU_COUNT=4 " + settings), verdict));
        return faults();
    }

    const std::string allreduce = "allreduce_test -g 4 --size 4K -n 2";
    const std::string burn = "burn_test -g 4 --duration 0.3 --phases compute --types fp32";
};

TEST_F(Diagnoses, AGpusOwnErrorsAreFaults) {
    EXPECT_THAT(faults_after("preflight_test", "FAKE_NVML_ECC=3@2", "ERROR"),
                ElementsAre("GPU 2: uncorrected ECC error"));
    EXPECT_EQ(faults_of(latest()).at(0).diagnosis.value, 3);
    EXPECT_THAT(faults_after(allreduce, "FAKE_NVML_XID=79@1", "ERROR"),
                ElementsAre("GPU 1: Xid 79 (the GPU has fallen off the bus)"));
}

TEST_F(Diagnoses, AWrongSumIsAFaultOfTheOnlyHost) {
    EXPECT_THAT(faults_after(allreduce, "FAKE_NCCL_FAULT=omit,rank=1,bytes=4096", "CORRUPT"),
                ElementsAre("host: wrong data in a collective"));
}

TEST_F(Diagnoses, AStallIsAFaultOnlyAfterTheStartUp) {
    EXPECT_THAT(faults_after(allreduce + " -T 2", "FAKE_NCCL_FAULT=hang,rank=1,bytes=4096", "HUNG"),
                ElementsAre("host: a call hangs"));
    EXPECT_THAT(faults_after(allreduce + " -T 2", "FAKE_GPU_START=2@1", "HUNG"), IsEmpty());
    EXPECT_EQ(latest().findings.at(0).diagnosis.symptom, "start-up did not finish");
}

TEST_F(Diagnoses, ABusyGpuOrAMissingLibraryLeavesTheHostUntested) {
    const auto result = [&] { return host_results_of(latest()).at(0); };
    EXPECT_THAT(faults_after(burn, "FAKE_GPU_BUSY=12000000@1", "INCOMPLETE"), IsEmpty());
    EXPECT_EQ(result().status + ": " + result().reason, "untested: another process uses the GPU");
    EXPECT_THAT(faults_after(allreduce, "FAKE_GPU_NO_DRIVER=1", "ERROR"), IsEmpty());
    EXPECT_EQ(result().status + ": " + result().reason, "untested: no GPU driver is loaded");
    EXPECT_THAT(faults_after(allreduce, "FAKE_NCCL_VERSION=21000", "ERROR"), IsEmpty());
    EXPECT_EQ(latest().findings.at(0).diagnosis.cause, Diagnosis::setup);
}

TEST_F(Diagnoses, TheRepeatCommandFindsTheSameSlowGpu) {
    const std::string settings = "FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_GEMM_FAULT=slow,device=1,percent=20";
    ASSERT_THAT(faults_after(burn, settings, "SLOW"), ElementsAre("GPU 1: 20% slower in fp32 products"));
    const Fault fault = faults_of(latest()).at(0);
    EXPECT_NEAR(fault.diagnosis.value / fault.diagnosis.peer_value, 0.8, 0.01);
    EXPECT_NEAR(host_results_of(latest()).at(0).compute, 0.8, 0.01);
    EXPECT_GT(latest().findings.at(0).diagnosis.unix_time_s, 0);

    EXPECT_TRUE(ends_as(
        run(fmt::format("FAKE_GPU_MEMORY=16000000 {} with-fake-gpus --gpus 4 {}", settings, fault.repeat_command)),
        "SLOW"));
    EXPECT_NE(latest().run.run_id, fault.run_id);
    EXPECT_THAT(faults(), ElementsAre("GPU 1: 20% slower in fp32 products"));
}

}  // namespace
}  // namespace rollcall::testing
