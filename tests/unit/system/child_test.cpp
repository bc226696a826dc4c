#include "system/child.hpp"

#include <gtest/gtest.h>

namespace rollcall {
namespace {

constexpr std::chrono::minutes ample{1};

TEST(Child, GetsItsArgumentsIntactAndGivesBackAllThatItPrints) {
    const ChildOutcome outcome =
        run_child({"sh", "-c", "cat; printf %s \"$1\" >&2; head -c 200000 /dev/zero; exit 7", "sh", "a '$(b)'"}, ample)
            .value();
    EXPECT_EQ(outcome.exit_code, 7);
    EXPECT_EQ(outcome.err, "a '$(b)'");
    EXPECT_EQ(outcome.out.size(), 200'000U);
}

TEST(Child, MayBeMissingKilledOrTooSlow) {
    EXPECT_FALSE(run_child({"no-such-program-anywhere"}, ample));
    EXPECT_EQ(run_child({"sh", "-c", "kill -9 $$"}, ample).value().exit_code, 137);
    EXPECT_FALSE(run_child({"sleep", "1000"}, std::chrono::milliseconds(20)).value().exit_code);
}

}  // namespace
}  // namespace rollcall
