// Tuning from the login node, by `rollcall run` and by a matrix.

#include <fmt/format.h>

#include "hosts_by_ssh.hpp"

namespace rollcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class TuningFromTheLoginNode : public HostsBySsh {
protected:
    Report rollcall(const std::string& command, const std::string& rest = "") const {
        return run(
            fmt::format("FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_NET=IB FAKE_NCCL_GDR=1 "
                        "FAKE_NCCL_GAIN=tree,proto=simple,percent=15,from=131072,to=262144 unshare -Urnm sh site "
                        "with-fake-gpus --gpus 2 rollcall {} --launcher ssh --scratch-dir \"$PWD\" {}",
                        command, rest));
    }
};

TEST_F(TuningFromTheLoginNode, RunAddsToTheFileAndNamesIt) {
    const std::string earlier = "broadcast,8,64,ring,ll,0,4,32\n";
    const std::string path = scratch.write("t.csv", earlier);
    const Report report = rollcall("run allreduce --hosts n1", "-- -b 128K -e 256K -n 4 -w 1 --tune t.csv");

    EXPECT_EQ(report.exit_code, 0) << report;
    EXPECT_THAT(scratch.read("t.csv"), AllOf(HasSubstr(earlier), HasSubstr("allreduce,131072,262144,tree,simple,")));
    EXPECT_THAT(report.out, AllOf(HasSubstr("ROLLCALL_TUNING_FILE=" + path), HasSubstr("# Wrote " + path)));
}

TEST_F(TuningFromTheLoginNode, AFileOfAnotherKindIsRefusedBeforeTheJob) {
    scratch.write("t.csv", "my notes\nand more\n");
    scratch.write("m.yaml", "tune: t.csv\nsizes: 1M\ntests: [allreduce]\nlayouts: [{nodes: 1}]\n");
    for (const Report& report :
         {rollcall("run allreduce --hosts n1", "-- --tune t.csv"), rollcall("matrix m.yaml --hosts n1")}) {
        EXPECT_EQ(report.exit_code, 2) << report;
        EXPECT_THAT(report.err, HasSubstr("tune: cannot use"));
    }
    EXPECT_EQ(scratch.read("t.csv"), "my notes\nand more\n");
}

TEST_F(TuningFromTheLoginNode, AMatrixTunesEachLayoutIntoOneFileBesideIt) {
    scratch.write("site.d/m.yaml",
                  "tune: t.csv\nsizes: [128K, 256K]\nflags: -n 4 -w 1\ntests: [allreduce]\n"
                  "layouts: [{nodes: 1, gpus_per_node: 2}, {nodes: 2, gpus_per_node: 1}]\n");
    const std::string matrix = "matrix site.d/m.yaml --hosts 'n[1-4]' --no-preflight";
    const Report report = rollcall(matrix);

    EXPECT_EQ(report.exit_code, 0) << report;
    EXPECT_THAT(report.after("[2/2] "), ElementsAre(AllOf(StartsWith("tuning allreduce"), Not(HasSubstr("groups")))));
    EXPECT_THAT(report.out, HasSubstr("128 KiB to 256 KiB: Tree/Simple gains at least 1"));
    EXPECT_THAT(report.after("    Wrote "), ElementsAre(EndsWith("site.d/t.csv"), EndsWith("site.d/t.csv")));
    const std::string file = scratch.read("site.d/t.csv");
    EXPECT_THAT(file, AllOf(HasSubstr("allreduce,131072,262144,tree,simple,0,1,2,"),
                            HasSubstr("allreduce,131072,262144,tree,simple,0,2,2,")));

    EXPECT_THAT(rollcall(matrix, "--resume").after("[2/2] "), ElementsAre(EndsWith("from the earlier attempt")));
    EXPECT_EQ(scratch.read("site.d/t.csv"), file);
}

}  // namespace
}  // namespace rollcall::testing
