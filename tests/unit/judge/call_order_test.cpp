#include "judge/call_order.hpp"

#include <gtest/gtest.h>

namespace rollcall {
namespace {

TEST(CallOrder, CountsTheWarmUpThenTheLoopThenTheVerificationCalls) {
    const CallOrder order{.warmups = 2, .iterations = 20, .verification_calls = 3};

    EXPECT_EQ(order.describe(1), "warm-up iteration 2 of 2");
    EXPECT_EQ(order.describe(2), "iteration 1 of 20");
    EXPECT_EQ(order.describe(21), "iteration 20 of 20");
    EXPECT_EQ(order.describe(22), "verification call 1 of 3");
}

TEST(CallOrder, NamesTheCallOfAGroupAndTheLaunchOfAGraph) {
    const CallOrder order{.warmups = 1, .iterations = 3, .aggregated = 2, .launches = 2, .verification_calls = 2};

    EXPECT_EQ(order.describe(1), "call 2 of warm-up iteration 1 of 1");
    EXPECT_EQ(order.describe(10), "call 1 of iteration 2 of 3 in graph launch 2 of 2");
    EXPECT_EQ(order.describe(15), "verification call 2 of 2");
}

}  // namespace
}  // namespace rollcall
