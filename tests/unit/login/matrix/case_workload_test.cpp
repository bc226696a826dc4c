#include <gmock/gmock.h>

#include "login/matrix/placement.hpp"
#include "login/matrix/resume.hpp"
#include "matrix_text.hpp"
#include "support/scratch.hpp"

namespace rollcall::matrix {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;

class MatrixOfWorkloads : public ::testing::Test {
protected:
    MatrixOfWorkloads() { write_workload("4K"); }

    void write_workload(const std::string& size, const std::string& comment = "") const {
        scratch.write("site/w/job.yaml",
                      "layout: tp=4,dp=auto\nstep: [{call: allreduce, group: tp, size: " + size + "}]\n" + comment);
    }

    Matrix read(const std::string& tests, const std::string& layout = "nodes: 2, gpus_per_node: 4") const {
        return read_matrix(scratch.write("site/m.yaml", "layouts: [{" + layout + "}]\ntests: " + tests), {{"W", "w"}});
    }

    std::string refusal(const std::string& tests, const std::string& layout = "nodes: 2, gpus_per_node: 4") const {
        try {
            read(tests, layout);
        } catch (const UsageError& error) {
            return error.what();
        }
        return "accepted";
    }

    testing::Scratch scratch;
};

TEST_F(MatrixOfWorkloads, EachIsATestOfItsOwnWithAPathFromTheMatrixFile) {
    const Matrix matrix = read("[w/job.yaml, small: {workload: $W/job.yaml, flags: --shrink 8}]");
    ASSERT_EQ(matrix.cases.size(), 2U);
    EXPECT_EQ(describe(matrix.cases[0].planned), "2x4 job");
    EXPECT_EQ(describe(matrix.cases[1].planned), "2x4 small");
    EXPECT_EQ(matrix.cases[1].program, "replay");
    EXPECT_THAT(matrix.cases[1].flags, ElementsAre("--workload", (scratch / "site/w/job.yaml").string(), "--backend",
                                                   "nccl", "--shrink", "8"));
}

TEST_F(MatrixOfWorkloads, OneThatCannotRunIsRefusedWithBothLines) {
    EXPECT_THAT(refusal("[w/job.yaml]", "nodes: 3, gpus_per_node: 2"),
                AllOf(HasSubstr("m.yaml, line 2: job on 3 hosts with 2 GPUs each cannot run."),
                      HasSubstr("job.yaml:1: the layout tp=4,dp=auto needs a multiple of 4 ranks")));
    EXPECT_EQ(refusal("{w/job.yaml: {flags: [--layout, 'tp=2,dp=3']}}", "nodes: 3, gpus_per_node: 2"), "accepted");
    EXPECT_EQ(refusal("[w/job.yaml]", "gpus_per_node: 2"), "accepted");
    for (const auto& [tests, why] : std::vector<std::pair<std::string, std::string>>{
             {"[job.yaml]", "site/job.yaml"},
             {"[replay]", "replay needs a workload"},
             {"[workload: w/job.yaml]", "write the file's name alone"},
             {"[w/job.yaml, v/job.yaml]", "again: {workload: v/job.yaml}"},
             {"{a: {test: burn, workload: w/job.yaml}}", "burn takes no workload"},
             {"{w/job.yaml: {sizes: 1M}}", "takes neither sizes"},
             {"{w/job.yaml: {flags: --workload x}}", "use workload"},
             {"{w/job.yaml: {flags: --shrink 0}}", "--shrink: '0'"}}) {
        EXPECT_THAT(refusal(tests), AllOf(HasSubstr("m.yaml, line 2: "), HasSubstr(why))) << tests;
    }
    write_workload("big");
    EXPECT_THAT(refusal("[w/job.yaml]", "nodes: all"), HasSubstr("job.yaml:2: size: 'big' is not a size"));
}

TEST_F(MatrixOfWorkloads, AChangedWorkloadIsNotResumed) {
    const auto plan = [&] { return plan_of(read("[w/job.yaml]"), cluster_of({"a", "b"}), {}); };
    const MatrixPlan before = plan();
    write_workload("4096", "# a comment\n");
    EXPECT_EQ(first_difference(before, plan()), "");
    write_workload("8K");
    EXPECT_EQ(first_difference(before, plan()), "the case '2x4 job' had another workload");
}

TEST_F(MatrixOfWorkloads, ARunOfAWorkloadThatChangedMeanwhileDoesNotPass) {
    const Matrix matrix = read("[w/job.yaml]");
    const Case& each = matrix.cases[0];
    const auto checked_run_of_the_file = [&] {
        const std::string digest = read("[w/job.yaml]").cases[0].workload.plan(8, {}).digest;
        RunRecord record;
        record.run.hosts = 2;
        record.run.ranks = 8;
        record.run.verdict = Verdict::pass;
        record.facts = {{"", replay_facts::digest, digest}};
        fail_unless_as_planned(record, each, place_case(matrix, each, cluster_of({"a", "b"}), {}));
        return record;
    };
    EXPECT_EQ(checked_run_of_the_file().run.verdict, Verdict::pass);
    write_workload("8K");
    const RunRecord changed = checked_run_of_the_file();
    EXPECT_EQ(changed.run.verdict, Verdict::error);
    EXPECT_THAT(changed.findings, ElementsAre(Field(&Finding::text, HasSubstr("job.yaml changed after"))));
}

}  // namespace
}  // namespace rollcall::matrix
