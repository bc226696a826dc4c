#include <fmt/format.h>

#include "programs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Arguments : public ProgramTest {
protected:
    void expect_usage_error(const std::string& command, const std::string& cause) const {
        const Report report = run("export ROLLCALL_BACKEND=mpi; " + command);
        EXPECT_EQ(report.exit_code, 2) << report;
        EXPECT_EQ(report.out, "") << report;
        EXPECT_THAT(Report({.out = report.err}).after("error: "), ElementsAre(HasSubstr(cause))) << report;
    }
};

TEST_F(Arguments, ABadVariableIsNamed) {
    for (const std::string setting : {"SPLIT=8", "SPLIT_MASK=x", "DEVICE=first", "MIN_BW=10GB", "ALLTOALLV_SPREAD=2",
                                      "ALLTOALLV_MATRIX_SCALE=-1", "ALLTOALLV_PRINT_SUMMARY=yes"}) {
        expect_usage_error(fmt::format("NCCL_TESTS_{} alltoallv_perf", setting),
                           "NCCL_TESTS_" + setting.substr(0, setting.find('=')));
    }
}

TEST_F(Arguments, ABadArgumentGetsOneMessageAndNothingRuns) {
    const std::pair<const char*, const char*> cases[] = {
        {"-d int7", "unknown type 'int7'"},
        {"-o xor", "unknown op 'xor'"},
        {"--sise 4", "not expected on the command line: --sise 4."},
        {"-n 0", "-n/--iters"},
        {"-n 2x", "-n/--iters"},
        {"-w -1", "-w/--warmup_iters"},
        {"-b 0 -f 2", "never grows"},
        {"-b -4", "negative"},
        {"-e 99999999999999999999", "too large"},
        {"-b 2K -e 1K", "above the largest"},
        {"--size 1K -b 8", "both bounds"},
        {"-i 0", "never reaches"},
        {"-f 1.5", "-f/--stepfactor"},
        {"-r 1", "out of range"},
        {"-r -2", "-r/--root"},
        {"-a 4", "from 0 to 3"},
        {"-g 2", "mpi back end"},
        {"-t 2 -G 1 -x 0", "-t 2, -G 1 and -x 0 work only on GPUs"},
        {"-p 1", "only on GPUs"},
        {"-R 2", "only on GPUs"},
        {"-y 1", "only on GPUs"},
        {"-D 1", "-D/--device_implementation: Rollcall has no kernels on NCCL's device API"},
        {"-H 1", "-H/--host_rma_implementation: Rollcall has no collectives on NCCL's one-sided calls"},
        {"-m 0", "-m/--agg_iters"},
        {"-z 4", "from 0 to 3"},
        {"-N -1", "-N/--run_cycles"},
        {"-u -1", "-u/--unalign"},
        {"-G 1 -I 1", "-I 1 cannot"},
        {"-G 1 -z 2", "-z 2 cannot"},
        {"-G 1 -y 1", "null stream"},
        {"--check-every -c 0", "-c 0"},
        {"--check-every -m 2", "one call at a time"},
        {"--duration 1:30", "not a duration"},
        {"--duration 1h -N 2", "both say"},
        {"--summary-every 1m", "needs --duration"},
        {"-K 1", "needs -I 1"},
        {"-I 1 -K 20", "every iteration"},
        {"--split 'MOD 0'", "not a split"},
        {"-J out.txt", "must end in .json"},
        {"-J absent/out.json", "No such file"},
        {"-J a.json --csv a.json", "another output"},
        {"--min-busbw nan", "not a limit"},
        {"--max-latency -1", "not a limit"},
        {"--max-latency 0", "positive"},
        {"-T soon", "-T/--timeout"},
        {"--launcher pbs", "--launcher"},
        {"--rendezvous nowhere", "HOST:PORT"},
        {"--tag x", "KEY=VALUE"},
        {"--placement up", "out, in and both"},
        {"--backend rccl", "--backend"},
        {"--results ''", "empty"},
        {"--csv results.h5", "results file"},
        {"--frobnicate", "--frobnicate"},
        {"-n", "--iters"},
        {"stray", "stray"}};
    for (const auto& [flags, cause] : cases) expect_usage_error(fmt::format("broadcast_test {}", flags), cause);
    expect_usage_error("ROLLCALL_BACKEND=gpu allreduce_test", "ROLLCALL_BACKEND");

    EXPECT_THAT(scratch.names(), IsEmpty());
}

TEST_F(Arguments, AUsageErrorIsPrintedOnceForTheWholeJob) {
    expect_usage_error("mpirun -np 4 allreduce_test -d int7", "unknown type");
    expect_usage_error("mpirun -np 3 hypercube_test", "power of two");
    expect_usage_error("mpirun -np 3 reduce_test -r 3", "root 3 is out of range");
    expect_usage_error("mpirun -np 1 allreduce_test : -np 1 allreduce_test -n 0", "-n/--iters");

    EXPECT_THAT(scratch.names(), IsEmpty());
}

TEST_F(Arguments, ANamedFileThatCannotBeUsedIsRefusedAndNotChanged) {
    scratch.write("notes.txt", "mine");

    expect_usage_error("mpirun -np 2 allreduce_test --results notes.txt", "notes.txt");
    expect_usage_error("ROLLCALL_RESULTS=notes.txt allreduce_test", "notes.txt");
    expect_usage_error("allreduce_test --csv notes.txt", "notes.txt");
    expect_usage_error("allreduce_test --results missing/a.h5", "missing");
    expect_usage_error("allreduce_test --results /proc/a.h5", "/proc");

    EXPECT_EQ(scratch.read("notes.txt"), "mine");
    EXPECT_THAT(scratch.names(), ElementsAre("notes.txt"));
}

TEST_F(Arguments, LongNamesWorkAndTheLastOfARepeatedFlagWins) {
    const Report report = on_mpi(2,
                                 "reducescatter_test --minbytes 1.5K --maxbytes=0.5M --stepfactor 8 --op AVG -d int8 "
                                 "--datatype BF16 --iters 1 --warmup_iters 0 --check 2 --average 3 -n3");

    ASSERT_TRUE(ends_as(report, "PASS"));
    std::vector<std::string> rows;
    rows.reserve(report.lines.size());
    for (const Line& line : report.lines)
        rows.push_back(fmt::format("{} {} {} {}", line.bytes, line.count, line.type, line.op));
    EXPECT_THAT(rows, ElementsAre("1536 384 bfloat16 avg", "12288 3072 bfloat16 avg", "98304 24576 bfloat16 avg"));
    EXPECT_THAT(report.out, HasSubstr("warmup iters: 0 iters: 3 agg iters: 1 validation: 2"));
}

TEST_F(Arguments, HelpAndVersionPrintOnceAndRunNothing) {
    const Report help = run("mpirun -np 2 gather_test --help");
    EXPECT_EQ(help.exit_code, 0);
    EXPECT_EQ(help.after("Examples:").size(), 1U);
    EXPECT_THAT(help.out, AllOf(HasSubstr("\nSizes:\n"), HasSubstr("\nLimits:\n"), HasSubstr("--min-busbw")));

    EXPECT_THAT(run("gather_test --version").out, ::testing::MatchesRegex("gather_test \\(Rollcall\\) [0-9.]+\n"));
    EXPECT_THAT(scratch.names(), IsEmpty());
}

}  // namespace
}  // namespace rollcall::testing
