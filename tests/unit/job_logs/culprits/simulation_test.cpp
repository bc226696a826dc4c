#include <gmock/gmock.h>

#include "simulator/hang_simulator.hpp"
#include "support/blamed_ranks.hpp"

namespace rollcall::simulation {
namespace {

class SimulatedHangs : public ::testing::TestWithParam<std::pair<HangFault, std::string_view>> {};

TEST_P(SimulatedHangs, NameTheCulpritAndNoInnocentRank) {
    const HangTrials counts = run_hang_trials(GetParam().first, 200, 1, blamed_ranks);
    SCOPED_TRACE("failed seeds: " + ::testing::PrintToString(counts.failed_seeds));
    EXPECT_GE(counts.named, 0.99 * counts.culprits);
    EXPECT_LE(counts.with_innocent, 0.005 * counts.trials);
}

INSTANTIATE_TEST_SUITE_P(EachFault, SimulatedHangs, ::testing::ValuesIn(hang_faults),
                         [](const auto& test) { return std::string(test.param.second); });

TEST(HangSimulation, CountsAnAnalysisThatBlamesTheFirstDumpAsWrong) {
    const HangTrials counts = run_hang_trials(HangFault::host_stops, 20, 1,
                                              [](const auto& dumps) { return std::vector{dumps.front().rank}; });
    EXPECT_EQ(counts.culprits, 20);
    EXPECT_LT(counts.named, 5);
    EXPECT_EQ(counts.with_innocent, 20 - counts.named);
}

}  // namespace
}  // namespace rollcall::simulation
