// `rollcall check` on this host alone, and on hosts that are namespaces. tests/cluster has Slurm.

#include <fmt/format.h>

#include "core/matrix_plan.hpp"
#include "hosts_by_ssh.hpp"
#include "support/stored_runs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

constexpr const char* small_gpus =
    "FAKE_GPU_MEMORY=16000000 FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=100 FAKE_NCCL_NET=IB FAKE_NCCL_GDR=1";

/// Writes the folder `short`, whose programs read the check's flags and then do less. So a test is quick, although its
/// time limit is long enough for a busy machine. Returns the command that uses it.
std::string short_check(const Scratch& scratch, const std::string& of_burn = "", const std::string& of_fabric = "") {
    const std::pair<const char*, std::string> programs[] = {{"rollcall", ""},
                                                            {"preflight_test", ""},
                                                            {"burn_test", "--duration 0.1 --max-memory 8M " + of_burn},
                                                            {"fabric_test", "--size 4K -n 3 " + of_fabric},
                                                            {"allreduce_test", "-e 64K"},
                                                            {"allgather_test", "-e 64K"},
                                                            {"reducescatter_test", "-e 64K"},
                                                            {"alltoall_test", "-e 64K"}};
    for (const auto& [name, flags] : programs) {
        const std::string script = fmt::format("#!/bin/sh\nexec {} \"$@\" {}\n", name, flags);
        std::filesystem::permissions(scratch.write(std::string("short/") + name, script),
                                     std::filesystem::perms::owner_all);
    }
    return R"(rollcall check --bin-dir "$PWD/short" --scratch-dir "$PWD" --bad-hosts bad --good-hosts good)";
}

::testing::AssertionResult check_ends(const Report& report, int code, const std::string& counts) {
    return ::testing::AssertionResult(report.exit_code == code && report.after("Hosts: ") == std::vector{counts})
           << "wanted " << code << " and " << counts << " from\n"
           << static_cast<const Outcome&>(report);
}

RunRecord latest_check(const std::filesystem::path& file) {
    std::vector<Run> runs = list_runs(file);
    std::erase_if(runs, [](const Run& run) { return !is_check(run); });
    return read_run(file, runs.at(runs.size() - 1).run_id);
}

using CheckHere = ProgramTest;

class CheckHereOnGpus : public FakeGpuTest {
protected:
    Report check(int gpus, const std::string& settings = "", const std::string& flags = "") const {
        return run(fmt::format("{} {} with-fake-gpus --gpus {} {} {}", small_gpus, settings, gpus, short_check(scratch),
                               flags),
                   300);
    }
};

class CheckOfFiveHosts : public HostsBySsh {
protected:
    Report check(const std::string& settings, const std::string& flags = "--hosts 'n[1-5]'") const {
        return run(fmt::format("{} {} unshare -Urnm sh site with-fake-gpus --gpus 2 {} --launcher ssh {}", small_gpus,
                               settings, short_check(scratch), flags),
                   500);
    }
};

TEST_F(CheckHere, AHealthyMachineWithoutGpusPassesWithANoteAndItsChecksAddUp) {
    // The times are real, so only a hundredfold difference counts.
    const std::string command =
        "ROLLCALL_BACKEND=mpi ROLLCALL_RESULTS=kept.h5 " + short_check(scratch, "", "--tolerance 99");
    const Report report = run(command, 300);
    ASSERT_TRUE(check_ends(report, 0, "1 good, 0 bad, 0 untested"));
    EXPECT_THAT(report.after("Note: "),
                AllOf(Contains(StartsWith("no network was tested")), Contains(StartsWith("no GPU was tested"))));
    EXPECT_EQ(scratch.read("good"), host() + "\n");
    EXPECT_THAT(scratch.read(report.after("Logs: ").at(0) + "/001-burn.log"), HasSubstr("# Verdict: PASS"));

    const Report wrong = run(mpi_fault("flip 1 4096 0") + " " + command, 300);
    EXPECT_TRUE(check_ends(wrong, 6, "0 good, 1 bad, 0 untested"));
    EXPECT_EQ(scratch.read("bad"), host() + "\n");
    EXPECT_EQ(list_runs(scratch / "kept.h5").size(), 8 + 5);
}

TEST_F(CheckHere, ADryRunPrintsThePlanAndTouchesNothing) {
    const Report report = run("rollcall check --hosts 'n[1-4]' --time-limit 90 --bad-hosts bad --dry-run");
    EXPECT_EQ(report.exit_code, 0) << report;
    EXPECT_THAT(report.out, AllOf(ContainsRegex("alltoall +left out"),
                                  HasSubstr("leaves out allgather, reducescatter and alltoall"),
                                  HasSubstr("burn_test --duration 2s"), Not(HasSubstr("alltoall_test"))));
    EXPECT_THAT(scratch.names(), IsEmpty());
}

TEST_F(CheckHere, OnlyTheFabricStageGetsTheTopology) {
    scratch.write("t.conf", "SwitchName=s1 Nodes=n[1-4]\n");
    const Report report = run("rollcall check --hosts 'n[1-4]' --launcher srun --topology t.conf --dry-run");
    EXPECT_EQ(report.exit_code, 0) << report;
    EXPECT_THAT(report.out, ContainsRegex("fabric_test [^#]*--topology"));
    EXPECT_THAT(report.out, Not(ContainsRegex("burn_test [^#]*--topology")));
}

TEST_F(CheckHere, BadArgumentsAreRefusedBeforeAnythingRuns) {
    for (const std::string flags : {"--time-limit 0", "--time-limit soon", "--results absent/r.h5", "--bad-hosts ''",
                                    "--bad-hosts a --good-hosts a", "--good-hosts results.h5", "--bad-hosts absent/a",
                                    "--topology absent.conf"}) {
        const Report report = run("rollcall check " + flags);
        EXPECT_EQ(report.exit_code, 2) << report;
        EXPECT_THAT(scratch.names(), IsEmpty()) << flags;
    }
}

TEST_F(CheckHere, TheTimeLimitEndsAHostThatNeverAnswers) {
    std::filesystem::permissions(scratch.write("bin/ssh", "#!/bin/sh\nexec sleep 1000\n"),
                                 std::filesystem::perms::owner_all);
    const Report report =
        run("env PATH=\"$PWD/bin:$PATH\" XDG_STATE_HOME=\"$PWD/state\" rollcall check --launcher ssh "
            "--hosts 'n[001-300]' --reach-timeout 1h --time-limit 3 --results none");
    EXPECT_TRUE(check_ends(report, 3, "0 good, 0 bad, 300 untested"));
    EXPECT_THAT(scratch.names(), ElementsAre("bin", "state"));
}

TEST_F(CheckHere, TheTimeLimitEndsAStageThatIgnoresSignals) {
    const std::string command = short_check(scratch);
    scratch.write("short/preflight_test",
                  "#!/bin/sh\n[ \"$1\" = --list-gpus ] && echo Host: here && exit\ntrap '' TERM; exec sleep 1000\n");
    const Report report = run(command + " --launcher local --time-limit 9");
    EXPECT_TRUE(check_ends(report, 3, "0 good, 0 bad, 1 untested"));
    EXPECT_THAT(report.out, HasSubstr("the time limit cut preflight and left out burn,"));
    EXPECT_EQ(latest_check(scratch / "results.h5").run.verdict, Verdict::incomplete);
}

TEST_F(CheckHereOnGpus, OneHealthyGpuPasses) {
    const Report report = check(1);
    EXPECT_TRUE(check_ends(report, 0, "1 good, 0 bad, 0 untested"));
    EXPECT_THAT(report.after("Note: "), Contains(StartsWith("no network was tested")));
}

TEST_F(CheckHereOnGpus, ALaterGateLeavesTheMetricsOfTheChecksStages) {
    ASSERT_EQ(check(1).exit_code, 0);
    // The gate's run is stored whatever it answers.
    run("rollcall check --gate --time-limit 60 --results results.h5");
    EXPECT_THAT(run("rollcall export --format prometheus").out,
                AllOf(HasSubstr("test=\"alltoall\""), HasSubstr("tag_matrix=\"gate\"")));
}

TEST_F(CheckHereOnGpus, OneSlowGpuIsSlowInTheCheckAndInItsReport) {
    const Report report = check(4, "FAKE_GEMM_FAULT=slow,device=1,percent=20");
    EXPECT_TRUE(check_ends(report, 1, "0 good, 1 bad, 0 untested"));
    EXPECT_THAT(report.after(host()), Contains(ContainsRegex("GPU 1 +20% slower")));
    EXPECT_THAT(run("rollcall report --format json").out, ContainsRegex(R"("filters":"","verdict":"SLOW")"));
}

TEST_F(CheckHereOnGpus, ASignalLeavesTheTableAndAStoredCheck) {
    scratch.write("job", fmt::format("{} & until [ -e results.h5.logs/*/001-burn.log ]; do sleep 0.05; done\n"
                                     "kill -TERM $!; wait $!",
                                     short_check(scratch, "--duration 1000")));
    const Report report = run(fmt::format("{} with-fake-gpus --gpus 1 bash job", small_gpus));
    EXPECT_TRUE(check_ends(report, 143, "0 good, 0 bad, 1 untested"));
    EXPECT_THAT(latest_check(scratch / "results.h5").host_results.at(0).reason, StartsWith("signal 15 cut burn"));
}

TEST_F(CheckHereOnGpus, AStuckDriverIsNotReportedAsAHostThatDoesNotAnswer) {
    const Report report = check(1, "FAKE_GPU_WEDGED=1", "--reach-timeout 5");
    EXPECT_TRUE(check_ends(report, 4, "0 good, 0 bad, 1 untested"));
    EXPECT_THAT(report.out, HasSubstr("its GPUs were not listed within 5 s"));
}

TEST_F(CheckHere, ASignalEndsTheWaitForAHost) {
    std::filesystem::permissions(scratch.write("bin/ssh", "#!/bin/sh\ntouch asked; exec sleep 1000\n"),
                                 std::filesystem::perms::owner_all);
    scratch.write(
        "job",
        "PATH=$PWD/bin:$PATH rollcall check --launcher ssh --hosts 'n[1-2]' --reach-timeout 1h --time-limit 1h &\n"
        "until [ -e asked ]; do sleep 0.05; done; kill -TERM $!; wait $!");
    EXPECT_EQ(run("bash job").exit_code, 143);
}

TEST_F(CheckOfFiveHosts, TwoHostsOfDifferentKindsPassAnAllreduceWithEachOther) {
    const Report report = check("FAKE_ON_HOSTS='n2:FAKE_GPU_COUNT=1 n2:FAKE_GPU_NAME=Older'", "--hosts 'n[1-2]'");
    EXPECT_TRUE(check_ends(report, 0, "2 good, 0 bad, 0 untested"));
    EXPECT_THAT(report.after("[4/7] "), ::testing::Each(StartsWith("allreduce on 2 hosts: PASS")));
}

TEST_F(CheckOfFiveHosts, WrongSumsAndASlowGpuAreBadAndTheOtherHostsGood) {
    const Report report =
        check("FAKE_NCCL_FAULT=flip,call=allreduce,host=n1 FAKE_GEMM_FAULT=slow,host=n4,device=1,percent=20");
    EXPECT_TRUE(check_ends(report, 6, "3 good, 2 bad, 0 untested"));
    EXPECT_EQ(scratch.read("bad"), "n1\nn4\n");
    EXPECT_EQ(scratch.read("good"), "n2\nn3\nn5\n");
    EXPECT_EQ(statuses("results.h5"), "bggbg");
}

TEST_F(CheckOfFiveHosts, ABusyHostAndOneThatLacksAGpuAreUntestedAndTwoHostsCanPass) {
    const Report report = check("FAKE_ON_HOSTS='n2:FAKE_GPU_BUSY=4000000@0 n3:FAKE_GPU_COUNT=1'", "--hosts 'n[1-4]'");
    EXPECT_TRUE(check_ends(report, 3, "2 good, 0 bad, 2 untested"));
    EXPECT_EQ(scratch.read("bad"), "");
    EXPECT_EQ(scratch.read("good"), "n1\nn4\n");
}

}  // namespace
}  // namespace rollcall::testing
