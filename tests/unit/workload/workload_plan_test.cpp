#include <fmt/format.h>
#include <gmock/gmock.h>

#include <set>

#include "collectives/layout.hpp"
#include "workload_text.hpp"

namespace rollcall::workload {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

constexpr const char* barrier_of_all = "call: barrier, group: world";

WorkloadPlan plan_for(int ranks, const std::string& head, const std::vector<std::string>& calls,
                      const WorkloadChanges& changes = {}) {
    return plan_workload(parsed(file_with(head, calls)), ranks, changes);
}

/// The calls of one rank, each as `name group members x count`.
std::vector<std::string> calls_of_rank(const WorkloadPlan& plan, int rank) {
    std::vector<std::string> calls;
    for (const PlannedCall& planned : plan.step) {
        const CallKind& kind = plan.kinds[planned.kind];
        const std::vector<Rank>& ranks = plan.partitions[kind.partition].ranks;
        if (!kind.includes(ranks[rank].group)) continue;
        const Call& call = kind.call_for(static_cast<int>(std::ranges::count(ranks, ranks[rank].group, &Rank::group)));
        calls.push_back(fmt::format("{} {} {}x{}", kind.name, kind.group_name, call.ranks, call.count));
    }
    return calls;
}

TEST(WorkloadPlan, GivesEachRankItsCallsInOrder) {
    const WorkloadPlan plan = plan_for(
        12, "layout: tp=2,pp=2,dp=auto\ngroups: {unused: tp+pp}",
        {"repeat: 2, calls: [{call: allreduce, group: tp, size: 40}, {call: send, group: pp, to: next, size: 8}]",
         "call: reducescatter, group: dp, count: 300, type: half, only: {pp: -1}, overlap: true",
         "call: allreduce, group: tp, count: 10, type: float, op: sum"});
    EXPECT_EQ(plan.layout, "tp=2,pp=2,dp=3");
    EXPECT_EQ(plan.partitions.size(), 4U);
    EXPECT_THAT(plan.notes, IsEmpty());
    EXPECT_THAT(calls_of_rank(plan, 6),
                ElementsAre("allreduce tp 2x10", "send next pp 2x2", "allreduce tp 2x10", "send next pp 2x2",
                            "reducescatter dp[pp=last] 3x100", "allreduce tp 2x10"));
    EXPECT_EQ(calls_of_rank(plan, 5).size(), 5U);
    ASSERT_EQ(plan.kinds.size(), 3U);
    EXPECT_EQ(plan.kinds[0].calls_per_step, 3);
    EXPECT_EQ(plan.kinds[0].calls[0].op, ReduceOp::sum);
    EXPECT_EQ(plan.kinds[2].bytes, 600U);
    EXPECT_EQ(plan.step[4], (PlannedCall{2, 5, true}));
    EXPECT_EQ(plan.step[5], (PlannedCall{0, 6, false}));
}

TEST(WorkloadPlan, ScalesAndSaysWhatThatChanged) {
    const std::vector<std::string> calls = {"call: allreduce, group: tp, size: 4K",
                                            "call: allgather, group: dp, size: 4K"};
    const std::string head = "{notes: mine, layout: 'tp=2,dp=auto', step: [\n{" + calls[0] + "},\n{" + calls[1] + "}]}";
    const Workload workload = parsed(head);
    EXPECT_THAT(calls_of_rank(plan_workload(workload, 16), 0),
                ElementsAre("allreduce tp 2x1024", "allgather dp 8x128"));

    const WorkloadPlan rounded = plan_workload(workload, 6);
    EXPECT_EQ(calls_of_rank(rounded, 0).at(1), "allgather dp 3x344");
    EXPECT_THAT(rounded.notes, ElementsAre("mine", AllOf(HasSubstr("rounded up"), HasSubstr("(line 3)"))));

    const WorkloadPlan alone = plan_workload(workload, 2);
    EXPECT_THAT(calls_of_rank(alone, 0), ElementsAre("allreduce tp 2x1024"));
    EXPECT_THAT(alone.notes,
                ElementsAre("mine", "the calls in dp are left out, because its groups have one rank (line 3)."));
}

TEST(WorkloadPlan, TakesAnotherLayoutAndSmallerSizes) {
    const std::vector<std::string> calls = {"call: allgather, group: tp, count: 4000, type: half", barrier_of_all};
    const WorkloadPlan plan =
        plan_for(8, "layout: tp=2,dp=2\nranks: 4", calls, {parse_dimensions("dp=auto,tp=4"), 100});
    EXPECT_EQ(plan.layout, "dp=2,tp=4");
    EXPECT_THAT(calls_of_rank(plan, 0), ElementsAre("allgather tp 4x16", "allreduce world 8x1"));
    EXPECT_THAT(plan.notes, ElementsAre(HasSubstr("tp=2,dp=2"), HasSubstr("divided by 100")));
    EXPECT_THAT(refusal_of([&] { plan_for(8, "layout: tp=2", calls, {parse_dimensions("dp=8")}); }),
                StartsWith("job.yaml:3: 'tp' is not a group"));
    EXPECT_THAT(refusal_of([&] { plan_for(8, "layout: tp=2", calls, {parse_dimensions("tp=3")}); }),
                StartsWith("job.yaml: the layout tp=3 needs 3 ranks, but the job has 8. "));
}

TEST(WorkloadPlan, ListedGroupsMayDifferInSizeAndLeaveRanksOut) {
    const WorkloadPlan plan = plan_for(6, "ranks: 6\ngroups: {g: [[1, 4, 5], [0, 2]]}",
                                       {"call: allgather, group: g, count: 60, type: half", barrier_of_all});
    EXPECT_EQ(plan.layout, "world=6");
    EXPECT_THAT(calls_of_rank(plan, 5), ElementsAre("allgather g 3x20", "allreduce world 6x1"));
    EXPECT_THAT(calls_of_rank(plan, 2), ElementsAre("allgather g 2x30", "allreduce world 6x1"));
    EXPECT_THAT(calls_of_rank(plan, 3), ElementsAre("allreduce world 6x1"));
}

TEST(WorkloadPlan, AnAlltoallvFollowsItsWeightsOrCounts) {
    const WorkloadPlan plan =
        plan_for(3, "",
                 {"call: alltoallv, group: world, count: 560, type: half, weights: [3, 1]",
                  "call: alltoallv, group: world, count: 560, type: half, weights: [3, 1], reverse: true",
                  "call: alltoallv, group: world, type: half, counts: [[0, 1, 2], [3, 4, 5], [6, 7, 707]]"});
    EXPECT_EQ(plan.kinds.at(0).calls[0].traffic->matrix, TrafficMatrix(3, {480, 160, 480}));
    EXPECT_EQ(plan.kinds[0].bytes, 1440U);
    EXPECT_EQ(plan.kinds.at(1).calls[0].traffic->matrix,
              (TrafficMatrix{{480, 480, 480}, {160, 160, 160}, {480, 480, 480}}));
    EXPECT_EQ(plan.kinds.at(2).calls[0].traffic->matrix, (TrafficMatrix{{0, 2, 4}, {6, 8, 10}, {12, 14, 1414}}));
    EXPECT_EQ(plan.kinds[2].name, "alltoallv #2");
}

TEST(WorkloadPlan, EverySendMeetsAReceiveThatIsVerified) {
    using Pairs = std::set<std::pair<int, int>>;
    for (const auto& [route, pairs] :
         std::vector<std::pair<std::string, Pairs>>{{"to: next", {{0, 1}, {1, 2}, {2, 3}}},
                                                    {"to: previous", {{1, 0}, {2, 1}, {3, 2}}},
                                                    {"from: 1, to: next", {{1, 2}}},
                                                    {"from: last, to: first", {{3, 0}}},
                                                    {"from: 0, to: -2", {{0, 2}}}}) {
        const WorkloadPlan plan = plan_for(4, "", {"call: send, group: world, size: 20, " + route, barrier_of_all});
        const Call& call = plan.kinds[0].calls[0];
        Pairs sent;
        Pairs received;
        Pairs verified;
        for (int member = 0; member < 4; ++member) {
            const auto rounds = messages_of(call, member);
            for (const Message& message : rounds.at(0)) {
                EXPECT_EQ(message.count, 5U);
                if (message.direction == Direction::send) sent.emplace(member, message.peer);
                if (message.direction == Direction::receive) received.emplace(message.peer, member);
            }
            for (const Segment& segment : expected_output(call, member)) {
                EXPECT_EQ(segment.count, 5U);
                verified.emplace(segment.origin.rank, member);
            }
        }
        EXPECT_THAT((std::vector{sent, received, verified}), ::testing::Each(pairs)) << route;
    }
}

TEST(WorkloadPlan, RefusesCallsThatDoNotMatchWithTheirLine) {
    for (const auto& [call, why] : std::vector<std::pair<std::string, std::string>>{
             {"call: barrier, group: dp, only: {dp: 0}", "dp group of ranks 0,2,4, only leaves out ranks 2,4"},
             {"call: barrier, group: tp, only: {ranks: 0-2}", "tp group of ranks 2-3, only leaves out rank 3"},
             {"call: barrier, group: tp, only: {dp: 3}", "tp=2,dp=3 has no position 3 in dp"},
             {"call: barrier, group: tp, only: {dp: -4}", "no position -4"},
             {"call: barrier, group: tp, only: {ranks: 6}", "rank 6 is not in the job"},
             {"call: barrier, group: tp, only: {dp: 0, ranks: 5}", "holds no rank"},
             {"call: send, group: dp, size: 4, from: 2, to: next", "has no receiver"},
             {"call: send, group: dp, size: 4, from: 0, to: 3", "has no receiver"},
             {"call: send, group: dp, size: 4, from: 2, to: last", "has no receiver"},
             {"call: send, group: dp, size: 4, from: 3, to: 0", "from: 3 is outside the group"},
             {"call: broadcast, group: tp, size: 4, root: 2", "root 2 is outside the group"},
             {"call: hypercube, group: dp, size: 4", "needs a power of two"},
             {"call: alltoallv, group: dp, type: half, counts: [[1, 1], [1, 1]]", "2 rows, but the group has 3"},
             {"call: alltoallv, group: tp, size: 4, weights: [0, 0, 1]", "all 2 members of the group are 0"},
             {"repeat: 200000, calls: [{call: barrier, group: tp, repeat: 200000}]", "more than 200000 calls"}}) {
        EXPECT_THAT(refusal_of([&] {
                        plan_for(6, "layout: tp=2,dp=auto", {barrier_of_all, call});
                    }),
                    AllOf(StartsWith("job.yaml:4: "), HasSubstr(why)))
            << call;
    }
}

TEST(WorkloadPlan, RefusesAJobThatItDoesNotFitOrFill) {
    const auto refusal = [](int ranks, const std::string& head, const std::string& call = barrier_of_all) {
        return refusal_of([&] { plan_for(ranks, "name: a\n" + head, {call}); });
    };
    EXPECT_THAT(refusal(8, "ranks: 4"), StartsWith("job.yaml:2: the workload is for 4 ranks, but the job has 8."));
    EXPECT_THAT(refusal(8, "layout: tp=2,dp=2"), StartsWith("job.yaml:2: the layout tp=2,dp=2 needs 4 ranks"));
    EXPECT_THAT(refusal(6, "layout: tp=4,dp=auto"), HasSubstr("needs a multiple of 4 ranks"));
    EXPECT_THAT(refusal(4, "ranks: 4\ngroups: {g: [3, 4]}"), StartsWith("job.yaml:3: g: rank 4 is not in the job"));
    EXPECT_THAT(refusal(1, "layout: dp=auto"), StartsWith("job.yaml:2: nothing is left to run"));
    EXPECT_THAT(refusal(4, "layout: tp=2,dp=auto", "call: barrier, group: tp, only: {dp: 0}"),
                StartsWith("job.yaml:2: ranks 2-3 would make no call"));
    EXPECT_THAT(refusal(3, "", "call: send, group: world, size: 4, from: 0, to: 2"),
                HasSubstr("rank 1 would make no call"));
    EXPECT_THAT(refusal(1025, "", "call: alltoallv, group: world, size: 4"), HasSubstr("up to 1024 members"));
}

TEST(WorkloadPlan, TheDigestChangesOnlyWithTheCallsAndTheGroups) {
    const auto digest = [](const std::string& call, const std::string& head = "layout: tp=2,dp=auto", int ranks = 4,
                           std::uint64_t shrink = 1) {
        return plan_for(ranks, head, {"group: tp, " + call, barrier_of_all}, {{}, shrink}).digest;
    };
    const std::string plain = "call: reduce, size: 64";
    EXPECT_EQ(digest(plain), digest("call: reduce, count: 16, type: fp32, op: sum, root: 0, only: {dp: [0, 1]}",
                                    "# other\nname: other\nnotes: other\nlayout: tp=2,dp=2"));
    std::vector<std::string> all = {digest(plain), digest(plain, "layout: dp=auto,tp=2"),
                                    digest(plain, "layout: tp=2,dp=auto", 6),
                                    digest(plain, "layout: tp=2,dp=auto", 4, 2)};
    for (const char* more : {"op: max", "root: 1", "type: int32", "repeat: 2", "overlap: true", "only: {dp: 0}"})
        all.push_back(digest(fmt::format("{}, {}", plain, more)));
    for (const char* other :
         {"call: reduce, size: 128", "call: send, to: next, size: 64", "call: send, to: previous, size: 64",
          "call: alltoallv, size: 64, weights: [1, 3]", "call: alltoallv, size: 64, weights: [3, 1]"})
        all.push_back(digest(other));
    EXPECT_EQ(std::set(all.begin(), all.end()).size(), all.size());
}

}  // namespace
}  // namespace rollcall::workload
