#include <gmock/gmock.h>

#include <map>

#include "workload_text.hpp"

namespace rollcall::workload {
namespace {

using Totals = std::map<std::string, std::uint64_t>;

Workload shipped(const std::string& name) {
    const std::string path = ROLLCALL_SOURCE_DIR "/jobs/workloads/" + name + ".yaml";
    return parse_workload(load_workload_text(path), path);
}

/// The elements that rank 0 passes to each call of each group in one step.
Totals elements_in_a_step(const WorkloadPlan& plan) {
    Totals totals;
    for (const CallKind& kind : plan.kinds) {
        const Partition& partition = plan.partitions[kind.partition];
        if (!kind.includes(partition.ranks[0].group)) continue;
        totals[kind.name + " " + partition.name] += kind.bytes / bytes_of(kind.calls[0].type) * kind.calls_per_step;
    }
    return totals;
}

struct LlamaShape {
    std::uint64_t layers;
    std::uint64_t hidden;
    std::uint64_t heads;
    std::uint64_t multiple_of;

    std::uint64_t embedding() const { return 128'256 * hidden; }
    std::uint64_t layer_without_norms() const {
        const std::uint64_t feed_forward = (8 * hidden / 3 * 13 / 10 + multiple_of - 1) / multiple_of * multiple_of;
        return 2 * hidden * hidden + 2 * hidden * (8 * hidden / heads) + 3 * hidden * feed_forward;
    }
};

TEST(ShippedWorkloads, TheDenseModelHasTheShapeOfLlama3With70BillionWeights) {
    const LlamaShape llama{80, 8192, 64, 4096};
    const std::uint64_t weights = llama.layers * llama.layer_without_norms() + 2 * llama.embedding();
    EXPECT_EQ(weights / 1'000'000'000, 70U);
    const std::uint64_t activations = llama.hidden * 8192 * 8;
    EXPECT_EQ(elements_in_a_step(plan_workload(shipped("dense"), 64)),
              (Totals{{"allreduce tp", llama.layers / 2 * 4 * activations},
                      {"send next pp", activations},
                      {"send previous pp", activations},
                      {"reducescatter dp", weights / 8},
                      {"allgather dp", weights / 8},
                      {"allreduce world", 1}}));
}

TEST(ShippedWorkloads, FsdpGathersTheWeightsOfLlama3TwiceAndReducesThemOnce) {
    const LlamaShape llama{32, 4096, 32, 1024};
    const std::uint64_t weights =
        llama.layers * (llama.layer_without_norms() + 2 * llama.hidden) + 2 * llama.embedding() + llama.hidden;
    EXPECT_EQ(weights, 8'030'261'248U);
    EXPECT_EQ(elements_in_a_step(plan_workload(shipped("fsdp"), 64)),
              (Totals{{"allgather dp", 2 * weights}, {"reducescatter dp", weights}, {"allreduce dp", 1}}));
}

TEST(ShippedWorkloads, TheExpertsHaveTheShapeOfDeepSeekV3AndAnUnevenLoad) {
    const std::uint64_t layers = 61 - 3;
    const std::uint64_t hidden = 7168;
    const std::uint64_t heads = 128;
    const std::uint64_t expert = 3 * hidden * 2048;
    const std::uint64_t attention = hidden * 1536 + 1536 * heads * (128 + 64) + hidden * (512 + 64) +
                                    512 * heads * (128 + 128) + heads * 128 * hidden;
    const std::uint64_t to_the_busiest = hidden * 4096 * 8 * 3 / 2;
    const WorkloadPlan plan = plan_workload(shipped("moe"), 128, {parse_dimensions("ep=64,dp=auto")});
    EXPECT_EQ(elements_in_a_step(plan),
              (Totals{{"alltoall ep", layers * 256},
                      {"alltoallv ep", layers * 2 * to_the_busiest},
                      {"alltoallv reversed ep", layers * 2 * to_the_busiest},
                      {"allreduce dp", layers * 256 / 64 * expert},
                      {"allreduce world", layers * (attention + expert + 256 * hidden) + 1}}));
    EXPECT_THAT(plan.notes.at(0), ::testing::HasSubstr("does not test DeepEP's own path"));
}

TEST(ShippedWorkloads, FitCommonSizesOfCluster) {
    for (const char* name : {"dense", "fsdp", "moe"}) {
        for (const int ranks : {8, 16, 24, 72, 256, 1024}) EXPECT_NO_THROW(plan_workload(shipped(name), ranks)) << name;
    }
    EXPECT_NO_THROW(plan_workload(shipped("dense"), 16'384));
    EXPECT_NO_THROW(plan_workload(shipped("moe"), 16'384, {parse_dimensions("ep=64,dp=auto")}));
}

}  // namespace
}  // namespace rollcall::workload
