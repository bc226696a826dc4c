#include <fmt/format.h>

#include "programs.hpp"
#include "support/stored_runs.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::StartsWith;

constexpr const char* two_by_two = "commgroups_test --layout tp=2,dp=2 --size 4K -n 2 ";

std::vector<CommunicatorRow> last_communicators(const Scratch& scratch) {
    const std::filesystem::path file = scratch.path() / "results.h5";
    return read_run(file, list_runs(file).back().run_id).communicators;
}

auto was_fully_tested() {
    return AllOf(Field(&CommunicatorRow::members, "right"), Field(&CommunicatorRow::wrong, 0),
                 Field(&CommunicatorRow::first_us, Gt(0)), Field(&CommunicatorRow::steady_us, Gt(0)),
                 Field(&CommunicatorRow::at_once_us, Gt(0)));
}

using Commgroups = ProgramTest;

TEST_F(Commgroups, RunsInHostMemoryAndIsShownAgain) {
    const Report report = on_mpi(4, two_by_two + std::string("--group both=tp+dp --expect-communicators 4"));
    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(last_communicators(scratch), AllOf(SizeIs(4), Each(was_fully_tested())));
    EXPECT_THAT(report.out, ContainsRegex("#   both +tp\\+dp +right +1 +4 "));
    EXPECT_EQ(run("rollcall show --run last").after("#   "), report.after("#   "));
    EXPECT_THAT(run("rollcall report -o r.md >&2 && cat r.md").out, HasSubstr("| tp | tp | right | 2 | 2 |"));
}

TEST_F(Commgroups, FindsWrongMembersInHostMemory) {
    const Report report = on_mpi(2, "commgroups_test --size 4K", mpi_fault("reverse-split"));
    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(StartsWith("communicator dp of"), HasSubstr("out of order"))));
}

TEST_F(Commgroups, RefusesWhatCannotRun) {
    const Report lazy = run("commgroups_test --backend mpi --connect lazy");
    EXPECT_EQ(lazy.exit_code, 2);
    EXPECT_THAT(lazy.err, HasSubstr("--connect works only on GPUs"));

    const Report too_few = run("commgroups_test --backend mpi --layout tp=2");
    EXPECT_TRUE(ends_as(too_few, "ERROR"));
    EXPECT_THAT(too_few.findings(), ElementsAre(StartsWith("the layout tp=2 needs 2 ranks, but the job has 1")));

    const Report too_large = run("commgroups_test --backend mpi --size 1000T");
    EXPECT_TRUE(ends_as(too_large, "INCOMPLETE"));
    EXPECT_THAT(too_large.findings(), ElementsAre(HasSubstr("free")));
}

class CommgroupsOnGpus : public FakeGpuTest {
protected:
    Report alone(const std::string& settings, const std::string& flags = "") const {
        return run(fmt::format("{} with-fake-gpus --gpus 4 {}{}", settings, two_by_two, flags));
    }
};

TEST_F(CommgroupsOnGpus, SplitsAcrossProcessesOfSeveralGpusAndTheLogsAgree) {
    const Report report = on_fake_gpus(2,
                                       "commgroups_test -g 4 --layout tp=2,pp=2,sharding=2,dp=1 --size 4K -n 2 "
                                       "--connect lazy --expect-communicators 4",
                                       "FAKE_NCCL_VERSION=22809 FAKE_NCCL_MEMORY=1000,3000@5 FAKE_NCCL_TRACE=trace "
                                       "NCCL_DEBUG=INFO NCCL_DEBUG_FILE=nccl.%p");
    ASSERT_TRUE(ends_as(report, "PASS"));
    EXPECT_THAT(last_communicators(scratch),
                AllOf(SizeIs(4), Each(AllOf(was_fully_tested(), Field(&CommunicatorRow::create_us, Gt(0)),
                                            Field(&CommunicatorRow::create_bytes, 3000),
                                            Field(&CommunicatorRow::first_bytes, 3000)))));
    EXPECT_EQ(run("grep -c ncclCommSplit trace").out, "24\n");
    EXPECT_EQ(run("rollcall logs nccl.* --expect-communicators 4").exit_code, 0);
    const Report other = run("rollcall logs nccl.* --expect-communicators 5 --format json");
    EXPECT_EQ(other.exit_code, 4);
    EXPECT_THAT(other.out, HasSubstr("(ranks 0-7) created 4"));
}

TEST_F(CommgroupsOnGpus, FreshIdsSplitNothingAndEagerConnectsAtCreation) {
    ASSERT_TRUE(ends_as(alone("FAKE_NCCL_MEMORY=1000 FAKE_NCCL_TRACE=trace", "--create ids --connect eager"), "PASS"));
    EXPECT_THAT(last_communicators(scratch),
                Each(AllOf(Field(&CommunicatorRow::create_bytes, 2000), Field(&CommunicatorRow::first_bytes, 0))));
    EXPECT_EQ(run("grep -c ncclCommSplit trace; grep -c ncclGetUniqueId trace").out, "0\n5\n");
}

TEST_F(CommgroupsOnGpus, LazyIsAnErrorWhereNcclConnectsEagerly) {
    const Report report = alone("NCCL_CUMEM_ENABLE=0", "--connect lazy");
    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr("every rank connected at creation")));
}

TEST_F(CommgroupsOnGpus, TimesEachDimensionByItself) {
    ASSERT_TRUE(
        ends_as(alone("FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=1000 FAKE_NCCL_FAULT=slow,us=7000,comm=1,device=3"),
                "PASS"));
    const auto takes = [](double time_us) {
        const auto near = ::testing::DoubleNear(time_us, 1);
        return AllOf(Field(&CommunicatorRow::steady_us, near), Field(&CommunicatorRow::at_once_us, near));
    };
    EXPECT_THAT(last_communicators(scratch), ElementsAre(takes(1000), takes(8000), takes(1000)));
}

TEST_F(CommgroupsOnGpus, FindsWrongMembersAndGoesOnWithTheRest) {
    const Report traded = alone("FAKE_NCCL_FAULT=split-trade,rank=1,comm=1");
    EXPECT_TRUE(ends_as(traded, "ERROR"));
    EXPECT_THAT(traded.findings(), Contains(AllOf(StartsWith("communicator tp of"),
                                                  HasSubstr("should be ranks 0-1, but includes rank 2"))));
    EXPECT_THAT(last_communicators(scratch),
                ElementsAre(was_fully_tested(), Field(&CommunicatorRow::members, "wrong"), was_fully_tested()));

    const Report strayed = alone("FAKE_NCCL_FAULT=split-stray,rank=1,comm=1");
    EXPECT_TRUE(ends_as(strayed, "ERROR"));
    EXPECT_THAT(strayed.findings(), Contains(HasSubstr("should be ranks 2-3, but includes rank 1")));
}

// A communicator's allreduces are the first, then a warm-up and two timed ones alone, and the same at once.
TEST_F(CommgroupsOnGpus, FindsWrongDataInOneGroupInEachPhase) {
    for (const auto& [call, phase] : {std::pair{0, "the first call"}, {3, "alone"}, {5, "with all groups at once"}}) {
        const Report report =
            alone(fmt::format("FAKE_NCCL_FAULT=flip,call=allreduce,comm=2,device=3,after={},times=1", call));
        EXPECT_TRUE(ends_as(report, "CORRUPT"));
        EXPECT_THAT(
            report.findings(),
            ElementsAre(StartsWith(fmt::format("communicator dp ({}): rank 3 on {} has 1 wrong", phase, host()))));
        EXPECT_THAT(report.after("# Out of bounds values : "), ElementsAre("1 FAILED"));
    }
}

TEST_F(CommgroupsOnGpus, CountsACommunicatorThatItDidNotAskFor) {
    const Report report = alone("FAKE_NCCL_FAULT=init-twice,device=2,comm=1", "--expect-communicators 3");
    EXPECT_TRUE(ends_as(report, "ERROR"));
    EXPECT_THAT(report.findings(), ElementsAre(HasSubstr(fmt::format("rank 2 on {} created 4", host()))));
}

TEST_F(CommgroupsOnGpus, AHangInOneGroupNamesThePhaseAndKeepsWhatWasMeasured) {
    const Report report = on_fake_gpus(4, two_by_two + std::string("-T 4"),
                                       "FAKE_NCCL_FAULT=hang,call=allreduce,comm=1,device=3,after=5");
    ASSERT_TRUE(ends_as(report, "HUNG"));
    EXPECT_THAT(report.findings(), ElementsAre(AllOf(StartsWith("ranks 2-3 on"),
                                                     HasSubstr("all groups at once, waiting for tp (ranks 2-3)"))));
    EXPECT_THAT(last_communicators(scratch), AllOf(SizeIs(3), Each(AllOf(Field(&CommunicatorRow::steady_us, Gt(0)),
                                                                         Field(&CommunicatorRow::at_once_us, -1)))));
}

}  // namespace
}  // namespace rollcall::testing
