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

class TunerPlugin : public FakeGpuTest {
protected:
    void SetUp() override {
        FakeGpuTest::SetUp();
        scratch.write("a.csv", "allreduce,262144,262144,tree,simple,3,1,-1\n");
        scratch.write("b.csv", "allreduce,262144,262144,ring,simple,3,1,-1\n");
    }

    Report with_plugin(const std::string& command) const {
        return run(
            "lib=$(dirname \"$(command -v allreduce_test)\")/../lib; "
            "export NCCL_TUNER_PLUGIN=$lib/libnccl-tuner-rollcall.so ROLLCALL_TUNING_FILE=a.csv; " +
            command);
    }

    /// Three processes, of which only the last has `settings`.
    Report with_one_that_has(const std::string& settings, const std::string& program) const {
        return with_plugin(fmt::format("with-fake-gpus mpirun -np 2 {0} : -np 1 env {1} {0}", program, settings));
    }
};

TEST_F(TunerPlugin, EveryVersionOfNcclMakesTheFilesChoiceAtItsSizesOnly) {
    for (const int version : {22105, 22203, 22403, 22809, 23007, 23207}) {
        const Report report =
            with_plugin(fmt::format("rm -f trace; FAKE_NCCL_VERSION={} FAKE_NCCL_TRACE=trace with-fake-gpus "
                                    "allreduce_test -g 2 -b 128K -e 256K -f 2 -n 1 "
                                    "--results none",
                                    version));
        EXPECT_TRUE(ends_as(report, "PASS"));
        const auto choices = [&](const char* bytes) {
            return run(fmt::format("grep 'ncclChoice.* bytes={} ' trace | grep -io 'algo=.* channels=[0-9]*' | tr A-Z "
                                   "a-z | sort -u",
                                   bytes))
                .out;
        };
        EXPECT_EQ(choices("262144"), "algo=tree proto=simple channels=3\n") << version;
        EXPECT_THAT(choices("131072"), AllOf(HasSubstr("algo="), Not(HasSubstr("channels=3")))) << version;
    }
}

TEST_F(TunerPlugin, ItsShortNameWorksAndANoteSaysIfOnlyRollcallFindsIt) {
    const std::string test = "NCCL_TUNER_PLUGIN=rollcall with-fake-gpus allreduce_test -g 2 --size 256K -n 1";
    const Report found = with_plugin("LD_LIBRARY_PATH=$lib " + test);
    EXPECT_THAT(found.out, AllOf(HasSubstr("Tree/Simple"), Not(HasSubstr("other programs will not"))));
    if (run("PATH=$PATH:/sbin ldconfig -p | grep tuner-rollcall").exit_code == 0) return;
    EXPECT_THAT(with_plugin(test).notes(), Contains(HasSubstr("other programs will not")));
}

TEST_F(TunerPlugin, AProcessThatWouldChooseDifferentlyStopsEveryTestBeforeItsFirstCall) {
    for (const auto& [setting, named] : std::vector<std::pair<std::string, std::string>>{
             {"ROLLCALL_TUNING_FILE=b.csv", "(process 2)"},
             {"ROLLCALL_TUNING_FILE=absent.csv", "No such file"},
             {"-u ROLLCALL_TUNING_FILE", "has no tuning file"},
             {"-u NCCL_TUNER_PLUGIN", "unset on"},
             {"NCCL_TUNER_PLUGIN=./libnccl-tuner-rollcall.so", "cannot be loaded"}}) {
        const Report report =
            with_one_that_has(setting, setting.starts_with('-') ? "allreduce_test" : "preflight_test");
        EXPECT_TRUE(ends_as(report, "ERROR"));
        EXPECT_THAT(report.findings(), ElementsAre(AllOf(HasSubstr(host()), HasSubstr(named))));
        EXPECT_THAT(report.lines, IsEmpty());
    }
}

TEST_F(TunerPlugin, TheSameLinesUnderAnotherNameAgreeAndMayBeNamedInNcclConf) {
    scratch.write("copy.csv", "# a copy\r\n" + scratch.read("a.csv"));
    scratch.write("nccl.conf", "ROLLCALL_TUNING_FILE=copy.csv\n");
    EXPECT_TRUE(
        ends_as(with_one_that_has("-u ROLLCALL_TUNING_FILE NCCL_CONF_FILE=nccl.conf", "allreduce_test -e 8"), "PASS"));
}

TEST_F(TunerPlugin, AFileThatNoProcessCanUseFailsOnlyThePreflight) {
    scratch.write("a.csv", "allreduce,0,8,tree\n");
    const Report test = with_plugin("with-fake-gpus allreduce_test -g 2 -e 8");
    EXPECT_TRUE(ends_as(test, "PASS"));
    EXPECT_THAT(test.notes(), Contains(HasSubstr("line 1 has 4 fields")));

    const Report preflight = with_plugin("with-fake-gpus --machine k8s-pod preflight_test");
    EXPECT_TRUE(ends_as(preflight, "ERROR"));
    EXPECT_THAT(preflight.findings(), ElementsAre(HasSubstr("line 1 has 4 fields")));
}

TEST_F(TunerPlugin, CompareNamesAChangeInTheFile) {
    const std::string test = "with-fake-gpus allreduce_test -g 2 --size 256K >/dev/null; ";
    EXPECT_THAT(with_plugin(test + "cp b.csv a.csv; " + test + "rollcall compare results.h5 last").out,
                HasSubstr("the tuning file"));
}

}  // namespace
}  // namespace rollcall::testing
