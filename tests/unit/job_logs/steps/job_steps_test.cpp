#include <fmt/format.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <random>
#include <regex>
#include <thread>

#include "core/errors.hpp"
#include "job_logs/dumps/read_dump.hpp"
#include "made_up_records.hpp"
#include "system/lines.hpp"

namespace rollcall::testing {
namespace {

using job_logs::JobSteps;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

// Most jobs here have tp=2,dp=2.
MadeCall in_tp(int rank, std::int64_t count = 4096) {
    return {"allreduce", group_along(rank, 1, 2), count, "BFloat16", "tp"};
}
MadeCall in_dp(int rank, const std::string& name = "allreduce") {
    return {name, group_along(rank, 2, 2), 65536, "Float", "dp"};
}
MadeCall scalars(std::int64_t count = 1) { return {"allreduce", {0, 1, 2, 3}, count}; }
MadeCalls layers(int rank, int count = 32) { return count * MadeCalls{in_tp(rank)}; }
MadeCalls plain_step(int rank) { return layers(rank) + MadeCalls{in_dp(rank), scalars()}; }

const std::string plain_text = R"(layout: tp=2,dp=auto
step:
  - {call: allreduce, group: tp, count: 4096, type: bfloat16, repeat: 32}
  - {call: allreduce, group: dp, count: 65536, type: float}
  - {call: allreduce, group: world, count: 1, type: float}
)";

std::string replaced(const std::string& text, const std::string& pattern, const std::string& with) {
    return std::regex_replace(text, std::regex(pattern), with);
}

std::string without_ops(const std::string& text) { return replaced(text, ", op: sum", ""); }

using Job = std::function<MadeCalls(int rank)>;

class Steps : public ::testing::Test {
protected:
    std::string from_dumps(const Job& job, std::size_t lost = 0, int ranks = 4) {
        steps = std::make_unique<JobSteps>();
        for (int rank = 0; rank < ranks; ++rank) steps->add(made_dump(rank, ranks, job(rank), lost));
        return step_text(*steps);
    }
    std::string from_logs(const std::function<std::string(int rank)>& log,
                          const std::vector<int>& ranks = {0, 1, 2, 3}) {
        steps = std::make_unique<JobSteps>();
        for (const int rank : ranks) add_log(*steps, log(rank));
        return without_ops(step_text(*steps));
    }
    std::string from_trace(const std::string& trace) {
        steps = std::make_unique<JobSteps>();
        add_trace(*steps, trace);
        return step_text(*steps);
    }
    std::string comments() const { return comments_text(*steps); }

    std::unique_ptr<JobSteps> steps = std::make_unique<JobSteps>();
};

std::string plain_log(int rank) { return made_log(rank, 4, 4 * plain_step(rank)); }

TEST_F(Steps, TheStepIsFoundWhereverTheBufferBeginsAndEnds) {
    for (std::size_t lost = 0; lost < 40; lost += 3)
        EXPECT_EQ(from_dumps([](int rank) { return 3 * plain_step(rank) + layers(rank, 5 + rank / 2); }, lost),
                  plain_text)
            << lost;
    EXPECT_THAT(comments(), AllOf(HasSubstr("from the Flight Recorder dumps of ranks 0-3"), HasSubstr("sum is assumed"),
                                  HasSubstr("which calls overlap"), HasSubstr("The job had dp=2")));
}

TEST_F(Steps, ALongStartUpIsNotTheStep) {
    EXPECT_EQ(from_dumps([](int rank) {
                  return 500 * MadeCalls{in_dp(rank, "broadcast")} + MadeCalls{scalars(7)} + 3 * plain_step(rank);
              }),
              plain_text);
}

TEST_F(Steps, OneStepAndPartOfTheNextAreEnoughIfTheyHoldItsEndTwice) {
    EXPECT_EQ(from_dumps([](int rank) { return 2 * plain_step(rank) + layers(rank, 9); }, 25), plain_text);
}

TEST_F(Steps, ALayerIsNotTakenForTheStep) {
    const auto is_too_short =
        AllOf(StartsWith("refused"), HasSubstr("shorter than"), HasSubstr("TORCH_FR_BUFFER_SIZE"));
    EXPECT_THAT(from_dumps([](int rank) { return plain_step(rank) + layers(rank, 30); }), is_too_short);
    EXPECT_THAT(from_dumps(plain_step), is_too_short);
    // In FSDP every call is in one group.
    const MadeCall gather{"allgather", {0, 1, 2, 3}, 8192};
    const MadeCall scatter{"reducescatter", {0, 1, 2, 3}, 8192};
    EXPECT_THAT(from_dumps([&](int) { return 32 * MadeCalls{gather} + 5 * MadeCalls{gather, scatter}; }), is_too_short);
}

TEST_F(Steps, ABufferShorterThanAStepGivesAPartThatSaysSo) {
    const auto job = [](int rank) { return plain_step(rank) + layers(rank, 30); };
    const std::string layer = "  - {call: allreduce, group: tp, count: 4096, type: bfloat16}\n";
    EXPECT_THAT(from_dumps(job, 20),
                EndsWith("step:\n" + layer + "  - {call: allreduce, group: dp, count: 65536, type: float}\n"));
    EXPECT_THAT(comments(), AllOf(StartsWith("Only a part of a step"), HasSubstr("TORCH_FR_BUFFER_SIZE")));
    EXPECT_THAT(steps->workload("").notes, ElementsAre(HasSubstr("only a part")));

    EXPECT_THAT(from_dumps(job, 36), EndsWith("step:\n" + layer));
    EXPECT_THAT(steps->workload("").notes, ElementsAre(HasSubstr("only a part"), HasSubstr("no call joins all ranks")));
    for (int rank = 0; rank < 4; ++rank) add_log(*steps, plain_log(rank));
    EXPECT_EQ(without_ops(step_text(*steps)), plain_text);
}

TEST_F(Steps, RanksThatShowAWholeStepComeBeforeThoseThatShowAPart) {
    EXPECT_EQ(
        from_dumps([](int rank) { return rank < 2 ? 4 * plain_step(rank) : plain_step(rank) + layers(rank, 30); }, 20),
        plain_text);
}

TEST_F(Steps, WhatMayBeOneMicrobatchSaysSo) {
    const MadeCalls microbatch = {{"allgather", {0, 1, 2, 3}, 8192}, {"reducescatter", {0, 1, 2, 3}, 8192}};
    from_dumps([&](int) { return 20 * microbatch; }, 3);
    EXPECT_THAT(comments(), HasSubstr("may be one microbatch"));
    from_dumps([&](int) { return 5 * (4 * microbatch + MadeCalls{scalars()}); }, 3);
    EXPECT_THAT(comments(), Not(HasSubstr("microbatch")));
}

TEST_F(Steps, AGroupThatOnlyCalledBeforeTheBufferIsMentioned) {
    from_dumps([](int rank) { return MadeCalls{in_dp(rank)} + 9 * MadeCalls{in_tp(rank), scalars()}; }, 2);
    EXPECT_THAT(comments(), HasSubstr("described as 'dp' made calls only before the oldest entry"));
}

TEST_F(Steps, ARecordWithoutRepetitionOrWithoutCallsIsRefused) {
    EXPECT_THAT(step_text(*steps), HasSubstr("no file records the job's calls"));
    EXPECT_THAT(from_dumps([](int rank) {
                    return MadeCalls{in_tp(rank), in_dp(rank), scalars(), in_dp(rank, "allgather")};
                }),
                HasSubstr("no whole step repeats in the record of ranks 0-3"));
    EXPECT_THAT(from_dumps([](int) { return MadeCalls{}; }), HasSubstr("there is no call between GPUs"));
}

TEST_F(Steps, CallsOfEveryNthStepAreLeftOut) {
    for (const int every : {2, 3, 10}) {
        for (const std::int64_t count : {1, 8}) {
            const auto job = [&](int rank) {
                return 30 / every * (every * plain_step(rank) + MadeCalls{scalars(count)});
            };
            EXPECT_EQ(from_dumps(job, 11), plain_text) << every;
            EXPECT_THAT(comments(), HasSubstr("only some of the steps"));
        }
    }
}

TEST_F(Steps, ACheckpointIsLeftOut) {
    EXPECT_EQ(from_dumps([](int rank) {
                  return 3 * plain_step(rank) + 20 * MadeCalls{in_dp(rank, "allgather")} + 2 * plain_step(rank);
              }),
              plain_text);
}

TEST_F(Steps, MicrobatchesAreKeptAndFolded) {
    const auto job = [](int rank) {
        return 3 * (8 * (layers(rank, 4) + MadeCalls{in_tp(rank, 2)}) + MadeCalls{in_dp(rank)});
    };
    EXPECT_EQ(from_dumps(job), R"(layout: tp=2,dp=auto
step:
  - repeat: 8
    calls:
      - {call: allreduce, group: tp, count: 4096, type: bfloat16, repeat: 4}
      - {call: allreduce, group: tp, count: 2, type: bfloat16}
  - {call: allreduce, group: dp, count: 65536, type: float}
)");
}

TEST_F(Steps, BucketsThatDifferOnlyInSizeMakeAStep) {
    const MadeCalls buckets = {scalars(1000), scalars(7000), scalars(7000), scalars(3000)};
    const std::string text = from_dumps([&](int) { return MadeCalls{scalars(18000)} + 4 * buckets; });
    EXPECT_THAT(text, AllOf(StartsWith("layout: dp=auto\n"), HasSubstr("count: 1000,"), HasSubstr("count: 3000,"),
                            HasSubstr("count: 7000, type: float, repeat: 2"), Not(HasSubstr("18000"))));
}

TEST_F(Steps, SizesThatVaryGiveTheirMedian) {
    const auto job = [](int rank) {
        MadeCalls calls;
        for (const int count : {3000, 4096, 5000, 3500, 4500})
            calls = calls + 32 * MadeCalls{in_tp(rank, count)} + MadeCalls{in_dp(rank), scalars()};
        return calls;
    };
    EXPECT_EQ(from_dumps(job), plain_text);
    EXPECT_THAT(comments(), HasSubstr("Their median is given"));
}

TEST_F(Steps, OtherSizesInTheFirstStepDoNotBlurTheUsualOnes) {
    const auto step = [](int rank, int first, int second) {
        return MadeCalls{in_dp(rank), in_tp(rank, first), in_tp(rank, second), scalars()};
    };
    EXPECT_THAT(from_dumps([&](int rank) { return step(rank, 900, 1600) + 3 * step(rank, 1000, 1500); }),
                AllOf(HasSubstr("count: 1000,"), HasSubstr("count: 1500,")));
}

/// Each step routes a different number of tokens, and the first of four experts gets twice the share of another.
MadeCalls expert_job(int rank) {
    MadeCalls calls;
    for (const std::int64_t share : {960, 1000, 1040}) {
        const MadeCall exchange{
            "alltoall", group_along(rank, 1, 4),         5 * share, "BFloat16", "EXPERT_MODEL_PARALLEL_GROUP",
            -1,         {2 * share, share, share, share}};
        calls = calls + 6 * MadeCalls{exchange} + MadeCalls{{"allreduce", group_along(rank, 4, 2), 9000}};
    }
    return calls;
}

TEST_F(Steps, AnUnevenAlltoallHasWeightsWhereTheSourceHasSplits) {
    const std::string weighted = R"(layout: ep=4,dp=auto
step:
  - {call: alltoallv, group: ep, count: 5000, type: bfloat16, weights: [160, 80, 80, 80], repeat: 6}
  - {call: allreduce, group: dp, count: 9000, type: float}
)";
    EXPECT_EQ(from_trace(made_trace(5, 8, expert_job(5))), weighted);
    EXPECT_EQ(from_logs([](int rank) { return made_log(rank, 8, expert_job(rank)); }, group_along(0, 1, 8)), weighted);
    EXPECT_THAT(from_dumps(expert_job, 0, 8),
                HasSubstr("{call: alltoall, group: ep, count: 5000, type: bfloat16, repeat: 6}"));
    EXPECT_THAT(comments(), HasSubstr("the splits of an uneven alltoall"));
}

TEST_F(Steps, MegatronsGroupsBecomeDimensionsAndListsOfRanks) {
    const auto job = [](int rank, bool ties_embeddings) {
        const int first = rank % 4;
        MadeCalls step = {
            {"allgather", group_along(rank, 1, 2), 512, "Float", "TENSOR_MODEL_PARALLEL_GROUP"},
            {"reducescatter", group_along(rank, 2, 2), 1024 << (rank / 4), "Float", "DATA_PARALLEL_GROUP_WITH_CP"},
            {"broadcast", group_along(rank, 4, 3), 700, "Float", "PIPELINE_MODEL_PARALLEL_GROUP"}};
        if (ties_embeddings && rank / 4 != 1)
            step.push_back({"allreduce", {first, first + 8}, 900, "Float", "EMBEDDING_GROUP"});
        const int low = first / 2 * 2;
        step.push_back(
            {"allreduce", {low, low + 1, low + 4, low + 5, low + 8, low + 9}, 1, "Float", "MODEL_PARALLEL_GROUP"});
        return 3 * step;
    };
    EXPECT_THAT(from_dumps([&](int rank) { return job(rank, false); }, 0, 12),
                AllOf(StartsWith("layout: tp=2,dp=auto,pp=3\ngroups:\n  model: tp+pp\n"),
                      HasSubstr("group: dp, count: 4096, type: float, only: {pp: 2}}")));
    const std::string tied = from_dumps([&](int rank) { return job(rank, true); }, 0, 12);
    EXPECT_THAT(tied, AllOf(StartsWith("layout: tp=2,dp=2,pp=3\nranks: 12\n"),
                            HasSubstr("embedding: [[0, 8], [1, 9], [2, 10], [3, 11]]")));
    EXPECT_THAT(comments(), AllOf(HasSubstr("runs on 12 ranks only"), HasSubstr("member 0 is assumed")));
}

TEST_F(Steps, ExpertsThatDivideTheDataParallelGroupStillScale) {
    const auto job = [](int rank) {
        return 3 * MadeCalls{in_tp(rank),
                             {"alltoall", group_along(rank, 1, 4), 800, "Float", "ep"},
                             {"allreduce", group_along(rank, 2, 4), 9000, "Float", "dp"}};
    };
    EXPECT_THAT(from_dumps(job, 0, 8), AllOf(StartsWith("layout: tp=2,dp_inner=2,dp_outer=auto\n"),
                                             HasSubstr("ep: tp+dp_inner\n"), HasSubstr("dp: dp_inner+dp_outer\n")));
}

/// Four stages of two ranks, which send through the world.
MadeCalls pipeline_step(int rank) {
    const auto transfer = [&](const char* name, int peer) {
        return peer < 0 || peer > 7 ? MadeCalls{} : MadeCalls{{name, group_along(0, 1, 8), 2048, "Float", "", peer}};
    };
    return transfer("recv", rank - 2) + transfer("send", rank + 2) + transfer("recv", rank + 2) +
           transfer("send", rank - 2) + MadeCalls{{"allreduce", group_along(rank, 1, 2), 9000}};
}

TEST_F(Steps, OneStageStandsForAllAndTheFileSaysSo) {
    for (const int rank : {0, 3, 7}) {
        EXPECT_EQ(from_trace(made_trace(rank, 8, 2 * pipeline_step(rank))), R"(layout: dp=auto,pp=4
step:
  - {call: send, group: pp, to: next, count: 2048, type: float}
  - {call: send, group: pp, to: previous, count: 2048, type: float}
  - {call: allreduce, group: dp, count: 9000, type: float}
)");
        EXPECT_THAT(comments(), HasSubstr(fmt::format("all are assumed to make the calls of rank {}", rank)));
    }
}

TEST_F(Steps, SendsRoundARingAreOneCall) {
    const auto job = [](int rank) {
        const std::vector<int> ring = group_along(rank, 1, 4);
        return 3 * (5 * MadeCalls{{"send", ring, 800, "Float", "cp", ring[(rank + 1) % 4]},
                                  {"recv", ring, 800, "Float", "cp", ring[(rank + 3) % 4]}} +
                    MadeCalls{{"allreduce", group_along(0, 1, 8), 9000}});
    };
    const std::string text = from_dumps(job, 0, 8);
    EXPECT_THAT(text, AllOf(StartsWith("layout: cp=4,dp=auto"),
                            HasSubstr("{call: sendrecv, group: cp, count: 800, type: float, repeat: 5}")));
    EXPECT_EQ(from_trace(made_trace(0, 8, job(0))), text);
}

TEST_F(Steps, AStageThatRepeatsSoonerIsRepeatedToMatch) {
    const auto job = [](int rank) {
        const MadeCall send{"send", {0, 1}, 500, "Float", "", 1 - rank};
        const MadeCall receive{"recv", {0, 1}, 500, "Float", "", 1 - rank};
        return 4 * (rank == 0 ? MadeCalls{send, send, receive, receive} : 2 * MadeCalls{receive, send});
    };
    const std::string text = from_dumps(job, 0, 2);
    EXPECT_THAT(text, AllOf(StartsWith("layout: pp=2\n"), HasSubstr("to: next"), HasSubstr("sendrecv"),
                            HasSubstr("to: previous")));
}

TEST_F(Steps, RanksThatCallGroupsInDifferentOrdersGetOneOrder) {
    const auto job = [](int rank) {
        return 3 * (rank == 1 || rank == 2 ? MadeCalls{in_dp(rank), in_tp(rank), scalars()}
                                           : MadeCalls{in_tp(rank), in_dp(rank), scalars()});
    };
    EXPECT_THAT(from_dumps(job), StartsWith("layout: tp=2"));
    EXPECT_THAT(comments(), HasSubstr("different orders"));
}

TEST_F(Steps, RanksWhoseStepsDoNotMatchAreRefused) {
    EXPECT_THAT(from_dumps([](int rank) { return 3 * (layers(rank, rank == 3 ? 31 : 32) + MadeCalls{in_dp(rank)}); }),
                HasSubstr("the steps of ranks 2 and 3 do not match"));
}

TEST_F(Steps, TheFileSaysWhatWasChangedOrLeftOut) {
    const auto job = [](int rank) {
        return 3 * MadeCalls{{"allreduce", group_along(rank, 1, 2), 500, "ComplexFloat"},
                             {"allreduce", {0, 1, 2, 3}, 5, "Quark\n"},
                             {"mystery", {0, 1, 2, 3}, 5},
                             {"allreduce", {rank}, 5},
                             in_dp(rank, "allreduce_coalesced"),
                             {"coalesced", group_along(rank, 2, 2)},
                             in_dp(rank, "broadcast"),
                             {"all_reduce_barrier", {0, 1, 2, 3}, 1}};
    };
    for (int rank = 0; rank < 4; ++rank) {
        job_logs::RankDump dump = made_dump(rank, 4, job(rank));
        std::ranges::find(dump.shapes, "broadcast", &job_logs::CallShape::name)->backend = "gloo";
        steps->add(dump);
    }
    EXPECT_EQ(step_text(*steps), replaced(plain_text, "4096, type: bfloat16, repeat: 32", "4000, type: uint8"));
    EXPECT_THAT(comments(), AllOf(HasSubstr("no type ComplexFloat"), HasSubstr("unknown type 'Quark?'"),
                                  HasSubstr("named 'mystery'"), HasSubstr("gloo"), HasSubstr("A barrier is written"),
                                  HasSubstr("coalesced collective")));
}

TEST_F(Steps, ADescriptionBecomesAPlainName) {
    const std::pair<std::string, std::string> names[] = {{"mesh_tp", "tp"},
                                                         {"world", "world_2"},
                                                         {"1 a: {b}\n#", "a___b___"},
                                                         {"\xFF", "tp"},
                                                         {std::string(99, 'x'), std::string(26, 'x')}};
    for (const auto& each : names) {
        const auto job = [&](int rank) {
            return 3 * MadeCalls{{"allreduce", group_along(rank, 1, 2), 999, "Float", each.first}, in_dp(rank)};
        };
        EXPECT_THAT(from_dumps(job), StartsWith("layout: " + each.second + "=2,dp=auto\n"));
    }
}

TEST_F(Steps, TheOrderOfTheFilesDoesNotMatter) {
    const std::string expected = from_dumps(expert_job, 0, 8);
    JobSteps together;
    {
        std::vector<std::jthread> threads;
        for (int rank = 7; rank >= 0; --rank) {
            threads.emplace_back([&, rank] { together.add(made_dump(rank, 8, expert_job(rank))); });
            threads.emplace_back([&, rank] { together.add(made_dump(rank, 8, expert_job(rank), 18)); });
        }
    }
    EXPECT_EQ(step_text(together), expected);
}

TEST_F(Steps, OnlyATraceShowsOverlap) {
    MadeCalls step = plain_step(1);
    step[3].overlaps = true;  // The next call is in the same group.
    step[32].overlaps = true;
    EXPECT_EQ(from_trace(made_trace(1, 4, 2 * step, step.size())),
              replaced(plain_text, "65536, type: float", "$&, overlap: true"));
    EXPECT_THAT(comments(), HasSubstr("No step is recorded for ranks 0,2"));
}

TEST_F(Steps, ACallInsideAnotherOfItsThreadIsNotCountedAgain) {
    const std::string trace = made_trace(0, 4, plain_step(0));
    const auto with_inner_call = [&](const std::string& thread) {
        return replaced(
            trace, R"("traceEvents": \[)",
            "$& {" + thread +
                R"("cat": "cpu_op", "ts": 102, "dur": 2, "args": {)"
                R"("Collective name": "_broadcast_oop", "dtype": "Float", "In msg nelems": 8, "Group size": 4}},)");
    };
    EXPECT_EQ(from_trace(with_inner_call("")), plain_text);
    EXPECT_THAT(from_trace(with_inner_call(R"("tid": 9, )")), HasSubstr("broadcast"));
}

TEST_F(Steps, ATraceOfOneStepIsTakenWhole) {
    EXPECT_EQ(from_trace(made_trace(0, 4, plain_step(0))), plain_text);
    EXPECT_THAT(comments(), HasSubstr("all of it is taken as one step"));
}

TEST_F(Steps, MarksRoundMicrobatchesAreNotSteps) {
    EXPECT_EQ(from_trace(made_trace(0, 4, 3 * plain_step(0), 2)), plain_text);
}

TEST_F(Steps, TheFirstSourceThatIsCertainIsUsed) {
    const auto job = [](int rank) { return 3 * pipeline_step(rank); };
    from_logs([&](int rank) { return made_log(rank, 8, job(rank)); }, group_along(0, 1, 8));
    add_trace(*steps, made_trace(0, 8, job(0)));
    EXPECT_THAT(comments(), HasSubstr("from the NCCL logs"));
    for (int rank = 0; rank < 8; ++rank) steps->add(made_dump(rank, 8, job(rank)));
    EXPECT_THAT(comments(), HasSubstr("from the Flight Recorder dumps"));
    for (const int rank : {2, 4, 6}) add_trace(*steps, made_trace(rank, 8, job(rank)));
    EXPECT_THAT(comments(), HasSubstr("from the Kineto traces of ranks 0,2,"));
}

TEST_F(Steps, ATraceIsReadAsUsersSaveIt) {
    const std::string trace = made_trace(0, 4, 2 * plain_step(0));
    std::string wide = "\xFF\xFE";
    for (const char c : trace) wide += {c, '\0'};
    for (const std::string& saved : {"\xEF\xBB\xBF\n" + trace, replaced(trace, "\n", "\r\n"), wide}) {
        EXPECT_TRUE(job_logs::is_kineto_trace(saved.substr(0, 4096)));
        EXPECT_EQ(from_trace(saved), plain_text);
    }
    EXPECT_FALSE(job_logs::is_kineto_trace(R"({"entries": [], "pg_config": {}})"));
    EXPECT_FALSE(job_logs::is_kineto_trace(R"(wrote "traceEvents")"));
    EXPECT_THAT([&] { from_trace(trace.substr(0, trace.size() / 2)); },
                ThrowsMessage<UsageError>(HasSubstr("trace.json: the trace is cut short")));
    EXPECT_THAT([&] { from_trace(R"({"traceEvents": []})"); },
                ThrowsMessage<UsageError>(HasSubstr("has no collective")));
    EXPECT_THAT([&] { from_trace(replaced(trace, "world_size", "size")); },
                ThrowsMessage<UsageError>(HasSubstr("no valid rank")));
}

TEST_F(Steps, ATraceWithoutListsOfGroupsUsesTheCutListOfEachCall) {
    const std::string trace = made_trace(3, 128, 2 * MadeCalls{in_tp(3), {"allreduce", group_along(3, 2, 64), 9000}});
    const std::string unlisted =
        replaced(replaced(replaced(trace, "pg_config", "other"), R"("Group size": 2,)",
                          R"($& "Process Group Ranks": "[2, 3]",)"),
                 R"("Group size": 64,)", R"($& "Process Group Ranks": "[1, 3, 5, ..., 127]",)");
    EXPECT_EQ(from_trace(unlisted), from_trace(trace));
    EXPECT_THAT(comments(), HasSubstr("The job had dp=64"));
}

TEST_F(Steps, NcclsLogHasTheOpAndTheRoot) {
    const auto log = [](int rank) {
        const std::string text = made_log(rank, 4, 3 * MadeCalls{in_tp(rank), in_dp(rank, "broadcast"), scalars()});
        return replaced(replaced(text, "(count 1 datatype 7 op) 0", "$1 2"), "(count 65536 datatype 7 op 0 root) 0",
                        "$1 1");
    };
    EXPECT_THAT(from_logs(log),
                AllOf(HasSubstr("count: 1, type: float, op: max}"), HasSubstr("type: float, root: 1}")));
    EXPECT_THAT(comments(), AllOf(Not(HasSubstr("sum is assumed")), HasSubstr("has no name for dp and tp")));
}

TEST_F(Steps, SplitCommunicatorsAreJoinedThroughTheirParent) {
    for (const std::string count : {"", "splitCount $1 ", "childCount $1 "}) {
        const auto log = [&](int rank) {
            const std::string text = replaced(plain_log(rank), R"(comm 0x10([12])( rank.*)commId \w+ )",
                                              "comm 0x10$1$2parent 0x100 " + count + "color C$1 key 0 ");
            return replaced(replaced(text, "C1", std::to_string(rank / 2)), "C2", std::to_string(rank % 2));
        };
        EXPECT_EQ(from_logs(log), plain_text) << count;
    }
}

TEST_F(Steps, TornLinesInOneLogOfAllRanksChangeNothing) {
    std::string all;
    for (int rank = 0; rank < 4; ++rank) {
        std::string log = plain_log(rank);
        const std::size_t line = log.find("\nnode", log.size() / 3) + 1;
        log.insert(line, "node0:4009:77 [0] NCCL INFO AllReduce: opCount 0 sendbuff 0x7f");
        log.erase(log.find("count 4096", log.size() * 9 / 10) + 8, 30);
        all += replaced(log, "\n", "\r\n12: ");
    }
    EXPECT_EQ(from_logs([&](int) { return all; }, {0}), plain_text);
}

TEST_F(Steps, LogsOfSomeRanksAreEnoughOnlyIfTheyTellTheGroups) {
    EXPECT_EQ(from_logs(plain_log, {0, 1, 1, 3}), plain_text);
    EXPECT_EQ(from_logs(plain_log, {1}), plain_text);
    EXPECT_THAT(from_logs(plain_log, {0}), HasSubstr("Give the logs of all ranks"));
    EXPECT_THAT(from_logs([](int rank) { return replaced(plain_log(rank), "- Init ", ""); }),
                HasSubstr("no INIT lines"));
}

TEST_F(Steps, WithoutAWorldCommunicatorRanksAreNumberedByHost) {
    const auto log = [](int rank) {
        return replaced(made_log(rank, 4, 3 * (layers(rank) + MadeCalls{in_dp(rank)})), "nranks 4", "");
    };
    EXPECT_EQ(from_logs(log), replaced(plain_text, "  - .*world.*\n", ""));
    EXPECT_THAT(comments(), HasSubstr("numbered by host name"));
}

TEST_F(Steps, DamagedNumbersGiveAValidWorkloadOrARefusal) {
    const std::string numbers[] = {"0", "1", "2", "3", "7", "9", "64", "-1", "2147483647", "99999999999999999999"};
    std::mt19937_64 random(5);
    const auto damaged = [&](std::string text) {
        for (int change = 0; change < 3; ++change) {
            const std::size_t at = text.find_first_of("0123456789", random() % (text.size() / (change == 0 ? 8 : 1)));
            if (at != std::string::npos) text.replace(at, 1, numbers[random() % std::size(numbers)]);
        }
        return text;
    };
    int accepted = 0;
    for (int trial = 0; trial < 150; ++trial) {
        const int rank = trial % 8;
        const auto job = [&](int of) { return trial % 3 == 0 ? expert_job(of) : 2 * pipeline_step(of); };
        const auto log = [&](int of) {
            return of == rank ? damaged(made_log(of, 8, job(of))) : made_log(of, 8, job(of));
        };
        try {
            const std::string text = trial % 5 == 0 ? from_logs(log, group_along(0, 1, 8))
                                                    : from_trace(damaged(made_trace(rank, 8, job(rank))));
            EXPECT_THAT(text, Not(HasSubstr("cannot be replayed")));
            accepted += text.starts_with("layout") ? 1 : 0;
        } catch (const UsageError& error) {
            EXPECT_THAT(error.what(), StartsWith("trace.json: "));
        }
    }
    EXPECT_GT(accepted, 50);
}

TEST_F(Steps, EachSourceOfARealJobGivesItsStep) {
    const std::string folder = ROLLCALL_SOURCE_DIR "/../shared/samples/torch/";
    if (!std::filesystem::exists(folder)) GTEST_SKIP() << folder << " is not there";
    const auto bytes_of_file = [&](const std::string& name) {
        return std::string(std::istreambuf_iterator<char>(*open_log(folder + name)), {});
    };
    const std::string expected = R"(layout: tp=2,dp=auto
step:
  - {call: allreduce, group: tp, count: 65536, type: bfloat16, repeat: 2}
  - {call: reducescatter, group: dp, count: 262144, type: float}
  - {call: allgather, group: dp, count: 262144, type: float}
  - {call: allreduce, group: world, count: 1, type: float}
)";
    for (const char* job : {"h100-healthy", "h100-stall"}) {
        EXPECT_EQ(from_logs([&](int rank) { return bytes_of_file(fmt::format("{}/nccl_{}.log", job, rank)); }),
                  expected);
        JobSteps dumps;
        for (int rank = 0; rank < 4; ++rank) {
            const std::string file = fmt::format("{}{}/rank_{}", folder, job, rank);
            dumps.add(job_logs::read_dump(*open_log(file), file, ""));
        }
        EXPECT_EQ(step_text(dumps), expected);
    }
    for (int rank = 0; rank < 4; ++rank)
        EXPECT_EQ(from_trace(bytes_of_file(fmt::format("h100-healthy/kineto_{}.json.gz", rank))), expected);
}

}  // namespace
}  // namespace rollcall::testing
