#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>

#include "job_logs/steps/fold_repeats.hpp"
#include "made_up_records.hpp"
#include "simulator/running_job.hpp"
#include "workload/workload_plan.hpp"
#include "workload/workload_reader.hpp"
#include "workload/workload_writer.hpp"

namespace rollcall::testing {
namespace {

using simulation::draw_between;
using simulation::TrainingJob;
using Words = std::vector<std::string>;

TrainingJob small_job(std::mt19937_64& random) {
    TrainingJob job = simulation::draw_training_job(random);
    while (job.calls.size() > 32) job = simulation::draw_training_job(random);
    return job;
}

MadeCalls made_step(const TrainingJob& job, int rank) {
    const std::map<std::string, std::string> names = {{"all_reduce", "allreduce"},
                                                      {"_all_gather_base", "allgather"},
                                                      {"_reduce_scatter_base", "reducescatter"},
                                                      {"send", "send"},
                                                      {"recv", "recv"}};
    MadeCalls step;
    for (const simulation::JobCall& call : std::span(job.calls[rank]).first(job.calls[rank].size() / job.steps)) {
        const job_logs::DumpGroup& group = job.groups[call.group];
        for (const job_logs::CallShape& shape : call.shapes) {
            step.push_back({names.at(shape.name), group.ranks, std::max(shape.input_count, shape.output_count),
                            shape.input_type, group.description, shape.peer < 0 ? -1 : group.ranks[shape.peer]});
        }
    }
    return step;
}

/// The sends and receives of a batch have no order.
Words with_transfers_sorted(Words calls) {
    const auto is_transfer = [](const std::string& call) {
        return call.starts_with("send") || call.starts_with("recv");
    };
    for (auto first = calls.begin(); first != calls.end();) {
        const auto end = std::find_if_not(first, calls.end(), is_transfer);
        std::sort(first, end);
        first = std::find_if(end, calls.end(), is_transfer);
    }
    return calls;
}

Words words_of(const MadeCalls& step) {
    Words calls;
    calls.reserve(step.size());
    for (const MadeCall& call : step) {
        calls.push_back(fmt::format("{} {} {} {}", call.name, call.peer < 0 ? call.members : std::vector{call.peer},
                                    call.count, call.type == "Float" ? "float" : "bfloat16"));
    }
    return with_transfers_sorted(calls);
}

/// What replay_test would make this rank call.
Words planned_words(const workload::WorkloadPlan& plan, int rank) {
    Words calls;
    for (const workload::PlannedCall& planned : plan.step) {
        const workload::CallKind& kind = plan.kinds[planned.kind];
        const std::vector<Rank>& ranks = plan.partitions[kind.partition].ranks;
        if (!kind.includes(ranks[rank].group)) continue;
        std::vector<int> members;
        for (const Rank& each : ranks)
            if (each.group == ranks[rank].group) members.push_back(each.rank);
        const Call& call = kind.call_for(static_cast<int>(members.size()));
        if (call.collective->routine != Routine::none) {
            const std::uint64_t count = std::max(call.collective->input(call), call.collective->output(call));
            calls.push_back(fmt::format("{} {} {} {}", call.collective->name, members, count, name_of(call.type)));
            continue;
        }
        const auto member = static_cast<int>(std::ranges::find(members, rank) - members.begin());
        const std::vector<Round> rounds = call.collective->rounds(call, member);
        for (const Transfer& each : rounds.front()) {
            calls.push_back(fmt::format("{} [{}] {} {}", each.direction == Direction::send ? "send" : "recv",
                                        members[each.peer], each.count, name_of(call.type)));
        }
    }
    return with_transfers_sorted(calls);
}

void expect_same_step(const TrainingJob& job, const job_logs::JobSteps& steps) {
    ASSERT_THAT(step_text(steps), ::testing::StartsWith("layout: tp="));
    const std::string text = workload::format_workload(steps.workload("job"));
    const auto ranks = static_cast<int>(job.calls.size());
    const workload::WorkloadPlan plan = workload::plan_workload(workload::parse_workload(text, "job.yaml"), ranks);
    EXPECT_THAT(text, ::testing::HasSubstr("dp=auto"));
    EXPECT_THAT(text, ::testing::Not(::testing::HasSubstr("different orders")));
    for (int rank = 0; rank < ranks; ++rank)
        ASSERT_EQ(planned_words(plan, rank), words_of(made_step(job, rank))) << "rank " << rank << "\n" << text;
}

TEST(RoundTrip, DumpsOfAHungJobWithWrappedBuffersGiveEveryRankItsOwnStep) {
    for (int seed = 0; seed < 40; ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937_64 random(seed);
        const TrainingJob job = small_job(random);
        const auto ranks = static_cast<int>(job.calls.size());
        std::vector<simulation::RankStops> stops(ranks);
        const int stopped = draw_between(random, 0, ranks - 1);
        const auto calls = static_cast<int>(job.calls[stopped].size());
        stops[stopped].host = draw_between(random, calls * 3 / 4, calls - 1);
        const simulation::RunningJob running(job, stops, 20);
        job_logs::JobSteps steps;
        for (int rank = 0; rank < ranks; ++rank) {
            const auto entries = static_cast<int>(running.dump(rank, {}).entries.size());
            steps.add(running.dump(rank, {.buffer_entries = draw_between(random, entries * 7 / 10, entries + 9)}));
        }
        expect_same_step(job, steps);
    }
}

TEST(RoundTrip, NcclLogsWithAStartUpAndAnUnfinishedStepGiveEveryRankItsOwnStep) {
    for (int seed = 100; seed < 112; ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937_64 random(seed);
        const TrainingJob job = small_job(random);
        const auto ranks = static_cast<int>(job.calls.size());
        const MadeCalls start_up =
            draw_between(random, 0, 90) * MadeCalls{{"broadcast", group_along(0, 1, ranks), 4096}};
        job_logs::JobSteps steps;
        for (int rank = 0; rank < ranks; ++rank) {
            MadeCalls calls = start_up + 3 * made_step(job, rank);
            calls.resize(calls.size() - random() % made_step(job, rank).size());
            add_log(steps, made_log(rank, ranks, calls));
        }
        expect_same_step(job, steps);
    }
}

TEST(RoundTrip, OneTraceOfEachStageGivesEveryRankItsOwnStep) {
    for (int seed = 200; seed < 212; ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937_64 random(seed);
        const TrainingJob job = small_job(random);
        const auto ranks = static_cast<int>(job.calls.size());
        const int stage_ranks = job.groups[2].ranks[1];
        job_logs::JobSteps steps;
        for (int first = 0; first < ranks; first += stage_ranks) {
            const int rank = first + draw_between(random, 0, stage_ranks - 1);
            const MadeCalls step = made_step(job, rank);
            add_trace(steps, made_trace(rank, ranks, draw_between(random, 1, 2) * step, step.size()));
        }
        expect_same_step(job, steps);
    }
}

void unfold(const std::vector<workload::StepEntry>& entries, std::vector<int>& order) {
    for (const workload::StepEntry& entry : entries) {
        for (int turn = 0; turn < entry.repeat; ++turn) {
            if (entry.block.empty()) order.push_back(static_cast<int>(entry.call.count) - 1);
            unfold(entry.block, order);
        }
    }
}

TEST(RoundTrip, FoldingKeepsEveryCallAndStaysWithinTheDepthOfAWorkload) {
    std::vector<workload::WorkloadCall> calls;
    for (std::uint64_t count = 1; count <= 3; ++count)
        calls.push_back({.call = "allreduce", .group = "world", .count = count});
    std::mt19937_64 random(1);
    for (int trial = 0; trial < 100; ++trial) {
        std::vector<int> order;
        for (int depth = draw_between(random, 1, 8); depth > 0; --depth) {
            const std::vector<int> once = order;
            order.insert(order.end(), once.begin(), once.end());
            for (int more = draw_between(random, 1, 4); more > 0; --more) order.push_back(draw_between(random, 0, 2));
        }
        const workload::Workload folded{.ranks = 2, .step = job_logs::steps::fold_repeats(calls, order)};
        std::vector<int> unfolded;
        unfold(workload::parse_workload(workload::format_workload(folded), "folded.yaml").step, unfolded);
        ASSERT_EQ(unfolded, order);
    }
}

}  // namespace
}  // namespace rollcall::testing
