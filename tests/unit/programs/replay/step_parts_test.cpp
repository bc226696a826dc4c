#include "programs/replay/step_parts.hpp"

#include <gmock/gmock.h>

#include "plans.hpp"

namespace rollcall::replay {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* overlap = ", overlap: true";

/// The budgets count calls of `allreduce_in`.
StepParts divided(const std::string& step, std::vector<std::uint64_t> budgets) {
    const workload::WorkloadPlan plan = plan_of(step);
    for (std::uint64_t& budget : budgets) budget *= slot_bytes(plan.kinds[0].calls[0]);
    return divide_step(plan, budgets);
}

TEST(StepParts, AStepThatFitsIsOnePartAndHasNoNote) {
    const StepParts parts = divided(allreduce_in("tp", ", repeat: 5"), {5});

    EXPECT_THAT(parts.ends, ElementsAre(5));
    EXPECT_EQ(note_on(parts), "");
}

TEST(StepParts, ALittleLessFreeMemoryGivesTheSameBudgets) {
    constexpr std::uint64_t gib = 1 << 30;
    EXPECT_THAT(memory_budgets(37 * gib, true), ElementsAre(32 * gib, 48 * gib));
    EXPECT_EQ(memory_budgets(36 * gib - 5, true), memory_budgets(37 * gib, true));
    EXPECT_THAT(memory_budgets(0, false), ElementsAre(0, 0));
}

TEST(StepParts, EachPartIsAsLongAsFits) {
    const StepParts parts = divided(allreduce_in("tp", ", repeat: 7"), {3, 7});

    EXPECT_THAT(parts.ends, ElementsAre(3, 6, 7));
    EXPECT_EQ(parts.bytes, 3 * divided(allreduce_in("tp"), {1}).bytes);
    EXPECT_THAT(note_on(parts), HasSubstr("runs in 3 parts"));
}

TEST(StepParts, ACallThatExceedsTheBudgetStillGetsItsMemory) {
    const StepParts parts = divided(allreduce_in("tp", ", repeat: 2"), {0});

    EXPECT_THAT(parts.ends, ElementsAre(1, 2));
    EXPECT_GT(parts.bytes, 2 * 4096);
}

TEST(StepParts, ARankNeedsMemoryOnlyForItsOwnCalls) {
    const std::string stages =
        allreduce_in("tp", ", repeat: 2, only: {dp: 0}") + allreduce_in("tp", ", repeat: 2, only: {dp: 1}");

    EXPECT_THAT(divided(stages, {2}).ends, ElementsAre(4));
}

TEST(StepParts, APartEndsEarlyToKeepOverlappingCallsTogether) {
    const std::string step = allreduce_in("tp", ", repeat: 2") + allreduce_in("dp", overlap) +
                             allreduce_in("tp", ", repeat: 2") + allreduce_in("dp") + allreduce_in("tp");
    const StepParts parts = divided(step, {4});

    EXPECT_THAT(parts.ends, ElementsAre(2, 6, 7));
    EXPECT_EQ(parts.broken_overlaps, 0);
}

TEST(StepParts, CallsOfOneGroupDoNotOverlapEachOther) {
    EXPECT_EQ(divided(allreduce_in("dp", ", repeat: 6, overlap: true"), {2}).broken_overlaps, 0);
}

TEST(StepParts, MoreMemoryIsUsedOnlyToKeepAnOverlap) {
    const std::string step = allreduce_in("dp", overlap) + allreduce_in("tp", ", repeat: 3");

    EXPECT_THAT(divided(step, {2, 4}).ends, ElementsAre(4));
    EXPECT_THAT(divided(step, {2, 3}).ends, ElementsAre(2, 4));
}

TEST(StepParts, AnOverlapThatMustBeBrokenEndsWhereTheNextBegins) {
    const std::string layer = allreduce_in("dp", overlap) + allreduce_in("tp", ", repeat: 2");
    const StepParts parts = divided(layer + layer + layer, {5});

    EXPECT_THAT(parts.ends, ElementsAre(3, 6, 9));
    EXPECT_THAT(note_on(parts), HasSubstr("In 2 of the parts"));
}

}  // namespace
}  // namespace rollcall::replay
