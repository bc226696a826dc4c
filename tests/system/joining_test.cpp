#include <fmt/format.h>

#include "programs.hpp"
#include "reserved_port.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

class JoiningUp : public FakeGpuTest {
protected:
    /// Runs `script`, in which `node K FLAG...` is a node of two ranks that works in the folder `K`.
    Report on_nodes(const std::string& script) const {
        return run(fmt::format(R"(export ROLLCALL_RENDEZVOUS=127.0.0.1:{}
            node() (mkdir -p $1 && cd $1 && with-fake-gpus rollcall run --ranks_per_node 2 --node_id "$@"
                    code=$?; echo $code >code; exit $code)
            {})",
                               port.number, script));
    }

    ReservedPort port;
};

TEST_F(JoiningUp, TheNodesOfARangeMakeOneRunAndTheOthersSkip) {
    scratch.write("site.env", "NCCL_PROTO=Simple");
    const Report report = on_nodes(R"(
        same=(--test broadcast --nranks 6 --node-range 1:3 --size 4K --loop 3 --broadcast-root 3 --csv_path out.csv
              --env-profile ../site.env --unset 'NCCL_AL*' --only-on-gpu 'fake gpu' --log-dir logs)
        node 0 "${same[@]}" >skipped
        NCCL_ALGO=Tree MASTER_PORT=1 node 2 --gpus 5,7 "${same[@]}" -- -d half &
        NCCL_PROTO=LL node 1 --gpus 0,1 "${same[@]}" -- -d half; code=$?
        wait; exit $code)");

    EXPECT_TRUE(ends_as(report, "PASS"));
    ASSERT_THAT(report.lines, SizeIs(1));
    EXPECT_EQ(std::tie(report.lines[0].bytes, report.lines[0].type, report.lines[0].root),
              std::tuple(4096U, "half", 3));
    EXPECT_THAT(report.after("#  Rank"),
                ElementsAre(HasSubstr(":18:"), HasSubstr(":20:"), HasSubstr(":40:"), HasSubstr(":50:")));
    EXPECT_THAT(report.err, HasSubstr("Node 1 ended as PASS"));
    EXPECT_THAT(scratch.read("skipped"), HasSubstr("# Verdict: SKIPPED"));
    EXPECT_EQ(run("cat ?/code").out, "0\n0\n0\n");
    EXPECT_EQ(run("echo ?/*.csv ?/*.h5").out, "1/out.csv 1/results.h5\n");
    EXPECT_THAT(run("cat 2/logs/*/rank-3.*.nccl.log").out, HasSubstr("NCCL INFO"));
}

TEST_F(JoiningUp, AMissingNodeEndsTheRunAsHung) {
    const Report report = on_nodes("node 0 send_recv --nranks 4 -- --start-timeout 2");

    EXPECT_TRUE(ends_as(report, "HUNG"));
    EXPECT_THAT(report.findings(), Contains(HasSubstr("-3 did not arrive")));
}

TEST_F(JoiningUp, AFlagThatTheTestRefusesGivesOneErrorAndExitCode2OnEachNode) {
    const Report report =
        on_nodes("node 1 allreduce --nranks 4 --size x & node 0 allreduce --nranks 4 --size x 2>&1; wait");

    EXPECT_THAT(report.after("error: "), ElementsAre(HasSubstr("'x' is not a size")));
    EXPECT_EQ(run("cat ?/code").out, "2\n2\n");
}

TEST_F(JoiningUp, AFilterOrADryRunOrBadNumbersStartNothing) {
    EXPECT_TRUE(ends_as(on_nodes("node 0 all_reduce --nranks 4 --skip-on-gpu fake"), "SKIPPED"));
    EXPECT_THAT(on_nodes("node 0 all_reduce --nranks 4 --dry-run --loop 7").out,
                AllOf(HasSubstr("/allreduce_test --expect-ranks=4 --iters 7\n"), Not(HasSubstr("Verdict"))));
    for (const char* flags : {"--nranks 5", "--nranks 4 --hosts a,b"}) {
        const Report refused = on_nodes(fmt::format("node 0 allreduce {}", flags));
        EXPECT_EQ(refused.exit_code, 2) << refused;
        EXPECT_THAT(refused.out, IsEmpty());
    }
    EXPECT_EQ(run("ls 0").out, "code\n");
}

}  // namespace
}  // namespace rollcall::testing
