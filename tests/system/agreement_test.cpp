#include <fmt/format.h>

#include "programs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

using Disagreement = ProgramTest;

class NcclDisagreement : public FakeGpuTest {
protected:
    /// Three processes, of which only the last has `settings`.
    Report with_one_that_has(const std::string& settings) const {
        return run(fmt::format("with-fake-gpus mpirun -np 2 allreduce_test -e 16 : -np 1 env {} allreduce_test -e 16",
                               settings));
    }
};

TEST_F(NcclDisagreement, AnotherLibraryIsAnErrorWithBothVersionsAndPaths) {
    const Report report =
        run("with-fake-gpus mpirun -np 2 env FAKE_NCCL_VERSION=22105 allreduce_test : "
            "-np 1 env FAKE_NCCL_VERSION=22005 allreduce_test");

    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(HasSubstr("2.21.5 (/"), HasSubstr("2.20.5 (/"),
                                                     HasSubstr("libnccl"), HasSubstr(host() + " (process 2)"))));
    EXPECT_THAT(report.lines, IsEmpty());
}

TEST_F(NcclDisagreement, ASettingThatMustMatchIsAnErrorWhereverItWasSet) {
    scratch.write("nccl.conf", "NCCL_PROTO=LL\n");
    for (const char* setting : {"NCCL_PROTO=LL", "NCCL_CONF_FILE=nccl.conf"}) {
        const Report report = with_one_that_has(setting);
        EXPECT_TRUE(ends_as(report, "ERROR"));
        EXPECT_THAT(
            report.findings(),
            ElementsAre(AllOf(HasSubstr(fmt::format("unset on {0} (processes 0-1); LL on {0} (process 2)", host())),
                              HasSubstr("mpirun -x NCCL_PROTO"))));
        EXPECT_THAT(report.lines, IsEmpty());
    }
}

TEST_F(NcclDisagreement, ASettingThatMayDifferGetsANoteThatShowsNoSecret) {
    const Report report = with_one_that_has("NCCL_IB_HCA=mlx5_1 NCCL_PLUGIN_TOKEN=hunter2");

    EXPECT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(report.notes(), Contains(AllOf(HasSubstr("NCCL_IB_HCA"), HasSubstr("mlx5_1"))));
    EXPECT_THAT(report.out + report.err, Not(HasSubstr("hunter2")));
}

TEST_F(Disagreement, AnotherSizeIsAnErrorThatNamesTheFlag) {
    const Report report =
        run("mpirun -np 1 allreduce_test --backend mpi -e 1K : -np 1 allreduce_test --backend mpi -e 2K");

    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(HasSubstr("-e is 1024 on " + host()), HasSubstr("2048 on"))));
    EXPECT_THAT(report.lines, IsEmpty());
}

TEST_F(Disagreement, AnotherTestIsAnError) {
    const Report report = run("mpirun -np 1 allreduce_test --backend mpi : -np 1 gather_test --backend mpi");

    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(HasSubstr("allreduce on"), HasSubstr("gather on"))));
}

TEST_F(Disagreement, SpellingLabelsAndNcclSettingsMayDifferOnMpi) {
    EXPECT_TRUE(ends_as(run("mpirun -np 1 allreduce_test --backend mpi -e 1K --tag a=1 --seed 1 : "
                            "-np 1 env NCCL_PROTO=LL allreduce_test --backend mpi -b 8 --maxbytes 1024 -f 2 -n 20"),
                        "PASS"));
}

}  // namespace
}  // namespace rollcall::testing
