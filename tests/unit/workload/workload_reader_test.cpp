#include <gmock/gmock.h>

#include "support/scratch.hpp"
#include "workload/limits.hpp"
#include "workload/workload_writer.hpp"
#include "workload_text.hpp"

namespace rollcall::workload {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

WorkloadCall call_in(const std::string& call) { return parsed(file_with("layout: tp=2,pp=auto", {call})).step[0].call; }

TEST(WorkloadReader, ReadsEveryPartWithItsLine) {
    const Workload workload = parsed(R"(name: my-job
notes: >
  two
  lines
layout: {tp: 2, pp: auto}
ranks: 8
groups:
  model: tp + pp
  ends: [[0, 6], [1-3, 7]]
  one: 2-5
step:
  - repeat: 32
    calls:
      - call: reduce
        group: ends
        count: 7
        type: int64
        op: max
        root: 1
  - {call: send, group: pp, from: last, to: 0, count: 5, type: half, only: {tp: [0, -1], ranks: 0-3}, overlap: yes}
)");
    EXPECT_EQ(workload.name, "my-job");
    EXPECT_THAT(workload.notes, ElementsAre("two lines"));
    EXPECT_EQ(format_dimensions(workload.layout.dimensions), "tp=2,pp=auto");
    EXPECT_EQ(format_combined_groups(workload.layout.groups), "model=tp+pp");
    EXPECT_EQ(workload.ranks, 8);
    EXPECT_EQ(workload.layout_line, 5);
    ASSERT_EQ(workload.listed_groups.size(), 2U);
    EXPECT_THAT(workload.listed_groups[0].members, ElementsAre(ElementsAre(0, 6), ElementsAre(1, 2, 3, 7)));
    EXPECT_THAT(workload.listed_groups[1].members, ElementsAre(ElementsAre(2, 3, 4, 5)));
    ASSERT_EQ(workload.step.size(), 2U);
    EXPECT_EQ(workload.step[0].repeat, 32);
    EXPECT_EQ(workload.step[0].block.at(0).line, 14);
    EXPECT_EQ(workload.step[0].block[0].call, (WorkloadCall{"reduce", "ends", 7, DataType::int64, ReduceOp::max, 1}));
    EXPECT_EQ(workload.step[1].line, 20);
    EXPECT_EQ(workload.step[1].call, (WorkloadCall{.call = "send",
                                                   .group = "pp",
                                                   .count = 5,
                                                   .type = DataType::half,
                                                   .route = {Route::Kind::member, 0, -1},
                                                   .only = {{{"tp", {0, -1}}}, {0, 1, 2, 3}},
                                                   .overlaps = true}));
}

TEST(WorkloadReader, TakesTheUsualSpellings) {
    const WorkloadCall meant{"allreduce", "tp", 2'097'152, DataType::bfloat16, ReduceOp::max};
    for (const char* call :
         {"call: all_reduce, group: tp, size: 4M, type: bf16, op: MAX",
          "call: ncclAllReduce, group: tp, count: 2_097_152, type: ncclBfloat16, op: ncclMax",
          "call: 'nccl:all_reduce', group: tp, size: 4 MiB, dtype: torch.bfloat16, op: ReduceOp.MAX",
          "op: max, count: 2.097152e6, type: BFloat16, group: tp, call: All-Reduce, overlap: False"}) {
        EXPECT_EQ(call_in(call), meant) << call;
    }
    EXPECT_EQ(call_in("call: all_gather_into_tensor, group: tp, size: 64"), (WorkloadCall{"allgather", "tp", 16}));
    EXPECT_EQ(call_in("call: barrier, group: world"), (WorkloadCall{"allreduce", "world", 1}));
    EXPECT_EQ(call_in("call: allreduce, group: tp, size: 1.1K").count, 282U);
}

TEST(WorkloadReader, RefusesABadCallWithItsLine) {
    for (const auto& [call, why] : std::vector<std::pair<std::string, std::string>>{
             {"call: allreduse, group: tp, size: 4", "The nearest is 'allreduce'"},
             {"call: allreduce, grop: tp, size: 4", "The nearest is 'group'"},
             {"call: allreduce, group: pq, size: 4", "'pq' is not a group. The nearest is 'pp'"},
             {"call: allreduce, group: tp, size: 4, type: bflot16", "The nearest is 'bfloat16'"},
             {"call: allreduce, group: tp, size: 4, op: all", "'all' is not known"},
             {"group: tp, size: 4", "has no call"},
             {"call: allreduce, size: 4", "needs a group"},
             {"call: allreduce, group: tp", "needs a count"},
             {"call: allreduce, group: tp, count: 4", "needs the type"},
             {"call: allreduce, group: tp, count: 64M, type: half", "For bytes, use size"},
             {"call: allreduce, group: tp, count: 0, type: half", "from 1 to"},
             {"call: allreduce, group: tp, count: 1.5, type: half", "not a whole number"},
             {"call: allreduce, group: tp, count: nan, type: half", "not a whole number"},
             {"call: allreduce, group: tp, count: 18446744073709551617, type: half", "to 549755813888"},
             {"call: allreduce, group: tp, count: 65,536, type: half", "'536' is not a valid key"},
             {"call: allreduce, group: tp, size: 2T", "to 1 TiB"},
             {"call: allreduce, group: tp, size: 6", "a multiple of 4 bytes"},
             {"call: allreduce, group: tp, size: 4, count: 1", "count gives the size too"},
             {"call: allreduce, group: tp, size: 4, root: 0", "allreduce has no root"},
             {"call: allgather, group: tp, size: 4, op: sum", "allgather has no op"},
             {"call: alltoall, group: tp, size: 4, weights: [1]", "only an alltoallv"},
             {"call: allreduce, group: tp, size: 4, to: next", "only a send"},
             {"call: allreduce, group: tp, size: 4, repeat: 0", "from 1 to 200000"},
             {"call: allreduce, group: tp, size: 4, overlap: maybe", "neither true nor false"},
             {"call: allreduce, group: tp, size: 4, only: {dp: 0}", "'dp' is not a dimension"},
             {"call: allreduce, group: tp, size: 4, only: {ranks: [3-1]}", "'3-1' is not a number"},
             {"call: allreduce, group: tp, size: 4, only: {}", "the value is missing"},
             {"call: recv, group: pp, size: 4", "a send stands for its receives"},
             {"call: send, group: pp, size: 4", "needs a receiver"},
             {"call: send, group: pp, size: 4, to: 1", "needs its sender"},
             {"call: send, group: pp, size: 4, to: up", "'up' is not a receiver"},
             {"call: alltoallv, group: tp, size: 4, weights: [0, 0]", "all are 0"},
             {"call: alltoallv, group: tp, size: 4, weights: [1, inf]", "'inf' is not a number"},
             {"call: alltoallv, group: tp, type: half, counts: [[1, 2], [3]]", "row 2 is not a list of 2 counts"},
             {"call: alltoallv, group: tp, size: 4, counts: [[1]]", "counts gives every size"},
             {"repeat: 2, calls: []", "give a list of calls"}}) {
        EXPECT_THAT(refusal_of([&] { call_in(call); }), AllOf(StartsWith("job.yaml:3: "), HasSubstr(why))) << call;
    }
}

TEST(WorkloadReader, RefusesABadLayoutOrGroupWithItsLine) {
    for (const auto& [head, why] : std::vector<std::pair<std::string, std::string>>{
             {"name: a\nlayout: tp=0", "has no size"},
             {"name: a\nlayout: ranks=2", "cannot be named ranks"},
             {"ranks: 6\nlayout: tp=4,dp=auto", "does not fit ranks: 6"},
             {"layout: tp=2\ngroups: {g: tp+pp}", "'pp', which is not a dimension"},
             {"ranks: 2\ngroups: {g: tp+pp}", "there is no layout"},
             {"layout: tp=2\ngroups: {tp: [0, 1]}", "'tp' is named twice"},
             {"layout: tp=2\ngroups: {world: [0, 1]}", "Choose another name"},
             {"layout: dp=auto\ngroups: {g: [0, 1]}", "does not scale"},
             {"ranks: 8\ngroups: {g: [0-3, 4-7]}", "one group or several"},
             {"ranks: 8\ngroups: {g: [[0, 1], [1, 2]]}", "rank 1 is listed twice"},
             {"ranks: 8\ngroups: {g: [2, 1]}", "ascending order"},
             {"ranks: 8\ngroups: {g: [-1, 1]}", "'-1' is not a number from 0"},
             {"ranks: 8\nsteps: []", "The nearest is 'step'"}}) {
        EXPECT_THAT(refusal_of([&] { parsed(file_with(head, {"call: barrier, group: world"})); }),
                    AllOf(StartsWith("job.yaml:2: "), HasSubstr(why)))
            << head;
    }
    EXPECT_THAT(refusal_of([] { parsed(""); }), StartsWith("job.yaml:1: the workload has no step"));
    EXPECT_THAT(refusal_of([] { parsed("some log"); }), StartsWith("job.yaml:1: this is not a workload"));
}

TEST(WorkloadReader, RefusesWhatIsPastItsLimits) {
    std::string entry = "call: barrier, group: world";
    for (int depth = 0; depth < max_block_depth; ++depth) entry.insert(0, "calls: [{").append("}]");
    EXPECT_NO_THROW(parsed(file_with("", {entry})));
    EXPECT_THAT(refusal_of([&] { parsed(file_with("", {"calls: [{" + entry + "}]"})); }), HasSubstr("nested 5 deep"));

    const std::vector<std::string> lists(5, "call: barrier, group: world, only: {ranks: 0-1000000}");
    EXPECT_THAT(refusal_of([&] { parsed(file_with("", lists)); }), HasSubstr(":7: ranks: with this, the file lists"));

    const testing::Scratch scratch;
    const std::string large = scratch.write("large.yaml", std::string(max_workload_bytes + 1, '\n'));
    EXPECT_THAT(refusal_of([&] { load_workload_text(large); }), HasSubstr("large.yaml is larger than 4 MiB"));
    EXPECT_THAT(refusal_of([&] { load_workload_text(scratch / "absent.yaml"); }), HasSubstr("absent.yaml"));
}

TEST(WorkloadReader, ReadsAFileFromWindowsAndNamesItAfterTheFile) {
    const Workload workload =
        parse_workload("\xEF\xBB\xBFstep:\r\n\r\n- {call: barrier, group: world}\r\n", "a/my job.v2.yaml.gz");
    EXPECT_EQ(format_workload(workload),
              "name: my_job.v2\nstep:\n  - {call: allreduce, group: world, count: 1, type: float}\n");
    EXPECT_EQ(workload.step[0].line, 3);
}

}  // namespace
}  // namespace rollcall::workload
