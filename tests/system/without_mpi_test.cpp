#include <fmt/format.h>

#include "programs.hpp"
#include "reserved_port.hpp"

namespace rollcall::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

/// Starts the processes as nccl-tests does without MPI, through NCCL_TESTS_COMM_*.
class WithoutMpi : public FakeGpuTest {
protected:
    /// In `script`, `start RANK LOCAL_RANK FLAG...` starts one of two processes.
    Report launch_by_hand(const std::string& script) const {
        return run(fmt::format(R"(export NCCL_COMM_ID=127.0.0.1:{} NCCL_TESTS_COMM_NRANKS=2
            start() {{ {{ NCCL_TESTS_COMM_RANK=$1 NCCL_TESTS_COMM_LOCAL_RANK=$2 \
                with-fake-gpus --gpus 4 allreduce_test -e 64 -g 1 "${{@:3}}"; echo $? >>codes; }} & }}
            {}; wait; exit $(sort -n codes | tail -1))",
                               root_port.number, script));
    }

    ReservedPort root_port;
};

TEST_F(WithoutMpi, TheProcessesFormOneJobOnTheGpusOfTheirLocalRanks) {
    const Report report = launch_by_hand("start 1 1; start 0 3");

    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.after("#  Rank"), ElementsAre(HasSubstr("device  3"), HasSubstr("device  1")));
    EXPECT_THAT(report.after("# Note"), ::testing::Each(Not(HasSubstr("NCCL_TESTS_COMM"))));
    EXPECT_EQ(scratch.read("codes"), "0\n0\n");
}

TEST_F(WithoutMpi, AProcessThatIsLeftAloneDoesNotPass) {
    const Report report = launch_by_hand("start 0 0 --start-timeout 1");

    EXPECT_TRUE(ends_as(report, "HUNG"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("process 1 did not arrive")));
}

}  // namespace
}  // namespace rollcall::testing
