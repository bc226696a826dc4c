#include <fmt/format.h>

#include "programs.hpp"

// A run's output and record when the reader pauses, the default results file cannot be used, or a value is secret.

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class PausedReader : public ProgramTest {
protected:
    /// The reader takes nothing until `pause` has ended. The job's exit code is then in the file `code`.
    Report read_after(const std::string& job, const std::string& pause) const {
        return run(fmt::format("{{ {}; echo $? >code; }} | {{ {}; cat; }}; exit $(<code)", job, pause));
    }

    /// A pipe holds about 300 of these lines, and the queue 2,400.
    static std::string sweep_of(int lines) {
        return fmt::format("allreduce_test --backend mpi -b 8 -e {} -i 8 -n 1 -w 0 -c 0 -I 1 -S 1 -T 2", 8 * lines);
    }

    /// Process 0 writes straight to the reader, because mpirun would buffer the output.
    static std::string on_two_processes(const std::string& command) {
        return fmt::format("mkfifo pipe; cat pipe & mpirun -np 1 sh -c 'exec {0} >pipe' : -np 1 {0}", command);
    }

    static constexpr const char* until_ended = "until [[ -s code ]]; do sleep 0.1; done";
};

TEST_F(PausedReader, DoesNotDelayAShortRunOrItsExit) {
    const Report report = read_after(sweep_of(1000), until_ended);

    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_EQ(report.lines.size(), 1000U);
}

TEST_F(PausedReader, MakesALongRunWaitAndLoseNothing) {
    for (const std::string& job : {sweep_of(4500), on_two_processes(sweep_of(4500))}) {
        // The row log stops growing, and stays so for longer than the timeout.
        const Report report = read_after(job, R"(until compgen -G 'results.h5.rows.*' >/dev/null; do sleep 0.1; done
            until size=$(cat results.h5.rows.* | wc -c); sleep 4; ((size == $(cat results.h5.rows.* | wc -c))); do :; done
            ls >waiting)");
        EXPECT_TRUE(ends_as(report, "PASS"));
        EXPECT_EQ(report.lines.size(), 4500U);
        EXPECT_THAT(scratch.read("waiting"), HasSubstr("results.h5.rows."));
    }
}

TEST_F(PausedReader, DoesNotStallNcclsLog) {
    if (!built_with_cuda) GTEST_SKIP() << "built without CUDA";

    // The pipe is full before NCCL's first line.
    const Report report =
        read_after("yes '' | head -c 65536; NCCL_DEBUG=INFO with-fake-gpus allreduce_test -e 8 -T 2", until_ended);

    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.out, HasSubstr("NCCL INFO"));
}

TEST_F(PausedReader, OfRollcallRunLosesNothing) {
    const Report report = read_after(
        "rollcall run allreduce --launcher local -- --backend mpi -b 8 -e 16000 -i 8 -n 1 -w 0 -c 0 -T 2", "sleep 6");

    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_EQ(report.lines.size(), 2000U);
}

TEST_F(PausedReader, DoesNotHideAHangWhoseVerdictItReadsLater) {
    const Report report = read_after(mpi_fault("stall 0 8000 0") + " " + sweep_of(1000), until_ended);

    EXPECT_TRUE(ends_as(report, "HUNG"));
    EXPECT_EQ(report.lines.size(), 999U);
    EXPECT_EQ(run("rollcall show last").findings(), report.findings());
}

TEST_F(PausedReader, DoesNotKeepASignalFromEndingTheRun) {
    const Report report = run(fmt::format(R"(mkfifo pipe; exec 3<>pipe; {} -N 0 >pipe & job=$!
        until compgen -G 'results.h5.rows.*' >/dev/null; do sleep 0.1; done
        sleep 3; kill $job; wait $job)",
                                          sweep_of(1)));

    EXPECT_EQ(report.exit_code, 143) << report;
    EXPECT_THAT(run("rollcall show last").findings(), ElementsAre(HasSubstr("signal 15")));
}

class UnusableDefaultFile : public ProgramTest {
protected:
    void SetUp() override { scratch.write("results.h5", "mine"); }

    static std::vector<std::string> commands() {
        return {"mpirun -np 2 allreduce_test --backend mpi -e 8", "rollcall run allreduce -- --backend mpi -e 8"};
    }
};

TEST_F(UnusableDefaultFile, IsReplacedByOneInTheStateFolder) {
    for (const std::string& command : commands()) {
        const Report report = run("XDG_STATE_HOME=$PWD/state " + command);
        EXPECT_TRUE(ends_as(report, "PASS"));
        EXPECT_THAT(report.err, AllOf(StartsWith("warning: cannot store results in results.h5"), HasSubstr("/state/")));
        EXPECT_THAT(report.err.substr(1), Not(HasSubstr("warning:")));
        EXPECT_THAT(report.after("# Stored in "), ElementsAre(HasSubstr("/state/rollcall/results.h5 as run ")));
        EXPECT_EQ(run("rollcall show state/rollcall/results.h5 | grep -c PASS; rm -r state").out, "1\n");
    }
    EXPECT_EQ(scratch.read("results.h5"), "mine");
}

TEST_F(UnusableDefaultFile, IsReplacedByOneUnderHomeIfXdgStateHomeIsRelative) {
    run("HOME=$PWD XDG_STATE_HOME=state allreduce_test --backend mpi -e 8");

    EXPECT_EQ(run("rollcall show .local/state/rollcall/results.h5 | grep -c PASS").out, "1\n");
}

TEST_F(UnusableDefaultFile, MakesTheRunIncompleteWhenThereIsNoOtherPlace) {
    for (const std::string& command : commands()) {
        const Report report = run("XDG_STATE_HOME=$PWD/results.h5 " + command);
        EXPECT_TRUE(ends_as(report, "INCOMPLETE"));
        EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("The fallback fails too")));
    }
}

TEST_F(UnusableDefaultFile, OfAMatrixIsReplacedToo) {
    scratch.write("reports", "mine");
    const std::string matrix = "XDG_STATE_HOME=$PWD/state rollcall matrix --no-preflight --config " +
                               (source_folder / "jobs/matrices/smoke.yaml").string();

    const Report report = run(matrix);

    EXPECT_EQ(report.exit_code, 0) << report;
    EXPECT_THAT(report.after("Results: "), ElementsAre(HasSubstr("/state/rollcall/reports/")));
    EXPECT_EQ(run(matrix + " --resume").after("Results: "), report.after("Results: "));
}

TEST_F(UnusableDefaultFile, OfAnImportIsReplacedAndStoresNoSecret) {
    run("allreduce_test --backend mpi -e 8 --results none >a.log");

    const Report report = run("XDG_STATE_HOME=$PWD rollcall import a.log --tag token=hush");

    EXPECT_EQ(report.exit_code, 0) << report;
    EXPECT_THAT(scratch.read("rollcall/results.h5"), AllOf(HasSubstr("REDACTED"), Not(HasSubstr("hush"))));
    EXPECT_EQ(run("XDG_STATE_HOME=$PWD rollcall import a.log --results results.h5").exit_code, 2);
}

using SecretValues = ProgramTest;

TEST_F(SecretValues, ReachNoFileAndNoScreen) {
    const Report report =
        on_mpi(2, "allreduce_test --size 8 -J run.json --tag api_token=hush1 --tag 'from=u?sig=hush2&a=b'",
               mpi_fault("flip 1 8 0") + " 'NCCL_URL=u?sig=hush3' 'UCX_X=sshpass -p hush4 ssh'");

    EXPECT_TRUE(ends_as(report, "CORRUPT"));
    EXPECT_THAT(report.out + scratch.read("results.h5") + scratch.read("run.json"),
                AllOf(Not(HasSubstr("hush")), HasSubstr("u?sig=REDACTED&a=b")));
}

TEST_F(SecretValues, StayOutOfARunThatCouldNotStart) {
    const Report report = run("rollcall run allreduce --bin-dir /absent --tag token=hush1 -- --tag secret=hush2");

    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(scratch.read("results.h5"), AllOf(Not(HasSubstr("hush")), HasSubstr("secret=REDACTED")));
}

TEST_F(SecretValues, StayOutOfTheRowLog) {
    run(R"(allreduce_test --backend mpi -e 8 -N 0 --tag password=hush >out & job=$!
        until grep -q '^  ' out; do sleep 0.05; done; kill -KILL $job; wait)");

    EXPECT_EQ(run("grep -aoh 'hush\\|password=REDACTED' results.h5.rows.*").out, "password=REDACTED\n");
}

}  // namespace
}  // namespace rollcall::testing
