#include "measure/slots.hpp"

#include <gmock/gmock.h>

#include <random>

#include "measure/memory_fit.hpp"

namespace rollcall {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<std::int64_t> batch_lengths(std::int64_t calls, std::int64_t slots, std::int64_t aggregated) {
    std::vector<std::int64_t> lengths;
    for (Batch batch; batch.end() < calls; lengths.push_back(batch.calls))
        batch = batch_at(batch.end(), calls, slots, aggregated);
    return lengths;
}

TEST(Batches, HoldWholeIterationsOrPartsOfOne) {
    EXPECT_THAT(batch_lengths(20, 256, 1), ElementsAre(20));
    EXPECT_THAT(batch_lengths(20, 8, 1), ElementsAre(8, 8, 4));
    EXPECT_THAT(batch_lengths(12, 9, 4), ElementsAre(8, 4));
    EXPECT_THAT(batch_lengths(8, 3, 4), ElementsAre(3, 1, 3, 1));
}

struct SlotCase {
    SweepOptions sweep;
    MeasureOptions measure;
    std::uint64_t free_bytes = 79 * GiB;
    int device = 0;
    const Collective* collective = &collective_named("allreduce");

    Plan plan() const { return plan_sweep(sweep, *collective, {2, device >= 0}); }
    MemoryFit fit() const {
        return fit_in_memory(plan(), measure, {{0, "a", device, "x"}, {1, "b", device, "y"}},
                             std::vector<Memory>(2, {free_bytes, free_bytes}));
    }
    std::int64_t slots_at(std::uint64_t bytes, bool in_place = false) const {
        return slots_for_row(plan(), measure, fit().capacity, {plan().types_and_ops[0], plan().roots[0], bytes},
                             in_place);
    }
};

TEST(SlotsOfASweep, HoldTheWholeLoopUpToALimitOfMemory) {
    const SlotCase on_gpus;
    EXPECT_EQ(on_gpus.slots_at(8), 20);
    EXPECT_EQ(on_gpus.slots_at(256 * MiB), 20);
    EXPECT_EQ(on_gpus.slots_at(GiB), 7);

    const SlotCase on_hosts{.device = -1};
    EXPECT_EQ(on_hosts.slots_at(2 * MiB), 20);
    EXPECT_EQ(on_hosts.slots_at(64 * MiB), 1);
    EXPECT_EQ((SlotCase{.sweep = {{4 * KiB, 4 * KiB}}}.slots_at(4 * KiB)), 20);
}

TEST(SlotsOfASweep, WithoutVerificationFillTheBuffersOfTheLargestSize) {
    const SlotCase unverified{.sweep = {{KiB, MiB}}, .measure = {.checks = 0}};

    EXPECT_EQ(unverified.slots_at(MiB), 1);
    EXPECT_EQ(unverified.slots_at(KiB), 1024);
}

TEST(SlotsOfASweep, ThatAreFewerThanAnIterationsCallsGetANote) {
    const SlotCase large{.sweep = {.sizes = {4 * GiB, 4 * GiB}, .method = {.aggregated = 4}}};

    EXPECT_THAT(large.fit().notes, Contains(HasSubstr("go in several NCCL groups")));
}

TEST(SlotsOfASweep, DoNotChangeWhichSizesFitAndStayInsideTheBuffers) {
    std::mt19937_64 random(1);
    for (int round = 0; round < 500; ++round) {
        const std::uint64_t largest = 64 + random() % (std::uint64_t{1} << (8 + random() % 29));
        SlotCase each{.sweep = {.sizes = {largest / 8, largest},
                                .placement = static_cast<Placement>(random() % 3),
                                .method = {.aggregated = static_cast<int>(1 + random() % 5),
                                           .misalignment = static_cast<int>(random() % 3)}},
                      .measure = {.iterations = static_cast<int>(1 + random() % 400)},
                      .free_bytes = 256 * KiB << random() % 19,
                      .device = static_cast<int>(random() % 2) - 1,
                      .collective = all_collectives()[random() % all_collectives().size()]};
        const Plan plan = each.plan();
        const std::size_t sizes = each.fit().sizes;
        for (const int checks : {1, 0}) {
            each.measure.checks = checks;
            const MemoryFit fit = each.fit();
            ASSERT_EQ(fit.sizes, sizes);
            EXPECT_LT(fit.capacity[0] + fit.capacity[1], each.free_bytes);
            for (std::size_t i = 0; i < sizes; ++i) {
                const std::uint64_t bytes = plan.range.sizes[i];
                const bool in_place = plan.in_place[random() % plan.in_place.size()];
                const BufferBytes used =
                    buffer_bytes(plan.call({plan.types_and_ops[0], plan.roots[0], bytes}, in_place));
                const std::uint64_t guard = checks * guard_bytes;
                const std::int64_t last = each.slots_at(bytes, in_place) - 1;
                ASSERT_GE(last, 0);
                for (const int side : {0, 1}) {
                    const std::uint64_t start = plan.method.misalignment * sizeof(float) + guard;
                    EXPECT_LE(start + last * slot_stride(used[side], guard) + used[side] + guard, fit.capacity[side]);
                }
            }
        }
    }
}

}  // namespace
}  // namespace rollcall
