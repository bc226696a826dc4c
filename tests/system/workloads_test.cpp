// The shipped workloads, and workloads that `rollcall run` and a matrix start.

#include <fmt/format.h>

#include "hosts_by_ssh.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

std::string replay_of_shipped(const std::string& name, const std::string& flags = "") {
    return fmt::format("replay_test {}/jobs/workloads/{}.yaml --shrink 100000 -n 1 {}", source_folder.string(), name,
                       flags);
}

using ShippedWorkloads = ProgramTest;
using ShippedWorkloadsOnGpus = FakeGpuTest;

TEST_F(ShippedWorkloadsOnGpus, TheDenseModelReplaysInThreeDimensions) {
    const Report report = run("with-fake-gpus --gpus 8 " + replay_of_shipped("dense", "--layout tp=2,dp=auto,pp=2"));
    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.out, AllOf(HasSubstr("send previous"), HasSubstr("reducescatter"), HasSubstr("dp[pp=0]")));
}

TEST_F(ShippedWorkloadsOnGpus, FsdpReplays) {
    EXPECT_TRUE(ends_as(on_fake_gpus(3, replay_of_shipped("fsdp")), "PASS"));
}

TEST_F(ShippedWorkloadsOnGpus, TheExpertsReplayAndSayWhatTheyDoNotTest) {
    const Report report = run("with-fake-gpus --gpus 4 " + replay_of_shipped("moe"));
    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.notes(), Contains(HasSubstr("does not test DeepEP's own path")));
}

TEST_F(ShippedWorkloads, ReplayInHostMemory) {
    EXPECT_TRUE(ends_as(on_mpi(4, replay_of_shipped("dense", "--layout tp=1,dp=2,pp=2")), "PASS"));
    EXPECT_TRUE(ends_as(on_mpi(2, replay_of_shipped("fsdp")), "PASS"));
    EXPECT_TRUE(ends_as(on_mpi(4, replay_of_shipped("moe", "--layout ep=2,dp=2")), "PASS"));
}

class WorkloadsOnHosts : public HostsBySsh {
protected:
    /// The hosts see an empty folder in place of `site.d`, which has the workloads.
    void SetUp() override {
        HostsBySsh::SetUp();
        if (IsSkipped()) return;
        scratch.write("site.d/my job.yaml", "step: [{call: allreduce, group: world, size: 4K}]\n");
        scratch.write("site.d/pairs.yaml", "layout: tp=2,dp=auto\nstep: [{call: allgather, group: tp, size: 4K}]\n");
        scratch.write("bin/ssh", fmt::format(R"(#!/bin/sh
while [ "$1" != -- ]; do shift; done
exec unshare -um sh -c 'mount -n -t tmpfs none {} && echo $0 >/proc/sys/kernel/hostname && exec sh -c "$1"' "$2" "$3"
)",
                                             (scratch / "site.d").string()));
    }

    Report from_login_node(const std::string& command, const std::string& rest = "") const {
        return run(
            fmt::format("FAKE_NCCL_NET=IB FAKE_NCCL_GDR=1 unshare -Urnm sh site with-fake-gpus --gpus 1 rollcall "
                        "{} --hosts 'n[1-2]' --launcher ssh --scratch-dir \"$PWD\" {}",
                        command, rest));
    }
};

TEST_F(WorkloadsOnHosts, RunSendsTheFileToHostsThatLackIt) {
    ASSERT_EQ(run("unshare -Urnm sh site ssh -- n1 'test ! -e site.d/pairs.yaml'").exit_code, 0);
    const Report named = from_login_node("run replay 'site.d/my job.yaml'", "-- -n 2");
    EXPECT_TRUE(ends_as(named, "PASS"));
    EXPECT_THAT(run("rollcall show --run last").out, HasSubstr("my_job"));
    EXPECT_TRUE(ends_as(from_login_node("run replay", "-- -n 2 site.d/pairs.yaml"), "PASS"));
}

TEST_F(WorkloadsOnHosts, ARefusalNamesTheUsersFile) {
    scratch.write("site.d/four.yaml", "name: four\nranks: 4\nstep: [{call: barrier, group: world}]\n");
    const Report unfit = from_login_node("run replay site.d/four.yaml");
    EXPECT_EQ(unfit.exit_code, 2) << unfit;
    EXPECT_THAT(unfit.err, HasSubstr(" site.d/four.yaml:2: the workload is for 4 ranks"));

    const Report other = from_login_node("run allreduce site.d/four.yaml");
    EXPECT_EQ(other.exit_code, 2) << other;
    EXPECT_THAT(other.err, HasSubstr("allreduce takes no file"));
}

TEST_F(WorkloadsOnHosts, AMatrixReportsEachWorkloadAsATest) {
    scratch.write("site.d/m.yaml", "layouts: [{nodes: 2, gpus_per_node: 1}]\ntests: [my job.yaml, pairs.yaml]\n");
    const Report report = from_login_node("matrix site.d/m.yaml --no-preflight");
    EXPECT_EQ(report.exit_code, 0) << report;
    EXPECT_THAT(report.after("["), ElementsAre(EndsWith("my_job on 2 hosts with 1 GPU each: PASS"),
                                               EndsWith("pairs on 2 hosts with 1 GPU each: PASS")));
    EXPECT_THAT(run("cat reports/*.md").out, AllOf(HasSubstr("job |"), HasSubstr("pairs |")));
}

}  // namespace
}  // namespace rollcall::testing
