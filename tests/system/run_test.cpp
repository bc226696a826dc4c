#include "programs.hpp"

// `rollcall run` on this host alone. tests/cluster has the launchers.

namespace rollcall::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

using RunHere = ProgramTest;
using RunHereOnGpus = FakeGpuTest;

TEST_F(RunHere, TestsHostMemoryAndCarriesABaseline) {
    const Report first = run("rollcall run allreduce --results base.h5 -- --size 1K --backend mpi");
    ASSERT_TRUE(ends_as(first, "PASS"));
    EXPECT_THAT(first.out, HasSubstr("mpi, 2 ranks on 1 host"));
    const Report second = run("rollcall run allreduce -- --size 1K --backend mpi --baseline base.h5 --min-busbw 1e9");
    EXPECT_TRUE(ends_as(second, "SLOW"));
    EXPECT_THAT(second.out, HasSubstr("base.h5"));
}

TEST_F(RunHere, ABadFlagOfTheTestStoresNothing) {
    const Report report = run("rollcall run allreduce --launcher local -- --bogus");
    EXPECT_EQ(report.exit_code, 2) << report;
    EXPECT_THAT(report.err, HasSubstr("--bogus"));
    EXPECT_THAT(scratch.names(), ::testing::IsEmpty());
    EXPECT_THAT(run("rollcall run allreduce -b 8").err, HasSubstr("go after --"));
}

TEST_F(RunHere, AFlagWithoutItsValueDoesNotConsumeAFlagThatRollcallAdds) {
    for (const std::string flag : {"--tag", "--seed"}) {
        const Report report = run("rollcall run allreduce --launcher local -- --size 1K " + flag);
        EXPECT_EQ(report.exit_code, 2) << report;
        EXPECT_THAT(report.err, ::testing::AllOf(HasSubstr(flag), ::testing::Not(HasSubstr("--results"))));
        EXPECT_THAT(scratch.names(), ::testing::IsEmpty());
    }
}

TEST_F(RunHere, ALauncherThatSucceedsWithoutARecordIsAnError) {
    std::filesystem::permissions(scratch.write("bin/mpirun", "#!/bin/sh\necho '# Verdict: PASS'\n"),
                                 std::filesystem::perms::owner_all);
    const Report report = run("env PATH=\"$PWD/bin:$PATH\" rollcall run allreduce --launcher mpirun");
    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), Contains(HasSubstr("recorded no verdict")));
}

TEST_F(RunHere, UsesTheBuildsMpirunIfNoneIsOnThePath) {
    const std::string words = " run allreduce --launcher mpirun --ranks_per_node 2 --dry-run";
    EXPECT_THAT(run("sh -c 'PATH=/absent \"$(command -v rollcall)\"" + words + "'").out, HasSubstr("/mpirun "));
}

TEST_F(RunHere, ManyHostsWithOneProblemAreFolded) {
    std::filesystem::permissions(scratch.write("bin/ssh", "#!/bin/sh\nexit 255\n"), std::filesystem::perms::owner_all);
    const Report report =
        run("env PATH=\"$PWD/bin:$PATH\" rollcall run allreduce --launcher ssh --hosts 'node[01-40]'");
    EXPECT_THAT(report.findings(), Contains(HasSubstr("node[01-40]: cannot be reached"))) << report;
}

TEST_F(RunHere, ACommandGetsOnlyTheVariablesThatAreLeft) {
    const Report report =
        run("env NCCL_A=1 NCCL_B=2 rollcall run --unset NCCL_A -x 'C=a b' --ranks_per_node 1 -- "
            "sh -c 'echo \"$NCCL_A|$NCCL_B|$C|$NNODES\"; exit 9'");
    EXPECT_EQ(report.exit_code, 9) << report;
    EXPECT_EQ(report.out, "|2|a b|1\n");
}

TEST_F(RunHere, VariablesArriveWholeAndOnNoCommandLine) {
    scratch.write("look.sh", R"(printf '%s|' "$NCCL_A" "${EMPTY-unset}" "${!OMPI_ROLLCALL*}"
        for ((pid = $$; pid > 1; pid = $(awk '$1 == "PPid:" { print $2 }' /proc/$pid/status))); do
            cat /proc/$pid/cmdline
        done >lines)");
    scratch.write("start.sh", "NCCL_A=$'hush \\'=\\n%s' rollcall run -x EMPTY= --launcher $1 -- bash look.sh\n");
    for (const std::string launcher : {"local", "mpirun"}) {
        EXPECT_EQ(run("bash start.sh " + launcher).out, "hush '=\n%s|||");
        EXPECT_THAT(scratch.read("lines"), ::testing::AllOf(HasSubstr("agent"), ::testing::Not(HasSubstr("hush"))));
    }
}

TEST_F(RunHere, VariablesThatDoNotArriveAreAnError) {
    std::filesystem::permissions(scratch.write("bin/ssh", "#!/bin/bash\nexec sh -c \"${@: -1}\" </dev/null\n"),
                                 std::filesystem::perms::owner_all);
    const Report report = run("env PATH=\"$PWD/bin:$PATH\" rollcall run allreduce --launcher ssh --hosts a -x A=1");
    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), Contains(HasSubstr("a: the job's variables did not all arrive")));
}

TEST_F(RunHere, ADryRunShowsNoSecretAndTakesItFromTheShell) {
    for (const std::string launcher : {"local", "mpirun"}) {
        const std::string lines = run("rollcall run --dry-run -x API_TOKEN=hush -x \"A=it's\" --launcher " + launcher +
                                      " -- printenv API_TOKEN A")
                                      .out;
        EXPECT_THAT(lines, ::testing::Not(HasSubstr("hush")));
        scratch.write("lines", lines);
        EXPECT_EQ(run("API_TOKEN=mine sh lines").out, "mine\nit's\n") << lines;
        EXPECT_NE(run("sh lines").exit_code, 0);
    }
}

TEST_F(RunHere, UnderHydraTheAgentSurvivesSigusr1AndNamesTheKilledProcess) {
    const Report report =
        run("env MPI_LOCALNRANKS=1 PMI_RANK=3 rollcall agent start -- sh -c 'kill -USR1 $PPID; kill -9 $$'");
    EXPECT_EQ(report.exit_code, 137) << report;
    EXPECT_THAT(report.err, HasSubstr("process 3 on "));
}

TEST_F(RunHereOnGpus, ReturnsTheVerdictOfTheGpusThatItFound) {
    const Report report =
        run("env FAKE_NCCL_FAULT=flip,rank=1 with-fake-gpus --gpus 2 rollcall run allreduce --size 1K");
    EXPECT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_THAT(report.out, HasSubstr("nccl, 2 ranks on 1 host"));
    EXPECT_TRUE(ends_as(run("with-fake-gpus rollcall run allreduce --only_on_gpu H100"), "SKIPPED"));
}

}  // namespace
}  // namespace rollcall::testing
