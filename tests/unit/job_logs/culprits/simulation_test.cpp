#include <gmock/gmock.h>

#include "simulator/hang_simulator.hpp"
#include "support/blamed_ranks.hpp"

namespace rollcall::simulation {
namespace {

class SimulatedHangs : public ::testing::TestWithParam<JobFiles> {};

TEST_P(SimulatedHangs, NameTheCulpritAndNoInnocentRank) {
    HangTrials total;
    for (const auto& [fault, name] : hang_faults) {
        const HangTrials counts = run_hang_trials(fault, GetParam(), 200, 1, blamed_ranks);
        SCOPED_TRACE(std::string(name) + ", failed seeds: " + ::testing::PrintToString(counts.failed_seeds));
        EXPECT_LE(counts.with_innocent, 0.005 * counts.trials);
        // A dead rank beside another culprit can leave the same dumps as a healthy rank whose dump was lost.
        if (fault != HangFault::two_faults) {
            EXPECT_GE(counts.named, 0.99 * counts.culprits);
        }
        total += counts;
    }
    EXPECT_GE(total.named, 0.99 * total.culprits);
}

INSTANTIATE_TEST_SUITE_P(, SimulatedHangs, ::testing::Values(JobFiles::dumps, JobFiles::dumps_and_output),
                         [](const auto& test) { return test.param == JobFiles::dumps ? "Dumps" : "DumpsAndOutput"; });

TEST(HangSimulation, CountsAnAnalysisThatBlamesTheFirstDumpAsWrong) {
    const HangTrials counts =
        run_hang_trials(HangFault::host_stops, JobFiles::dumps, 20, 1,
                        [](const auto& dumps, const auto&) { return std::vector{dumps.front().rank}; });
    EXPECT_EQ(counts.culprits, 20);
    EXPECT_LT(counts.named, 5);
    EXPECT_EQ(counts.with_innocent, 20 - counts.named);
}

}  // namespace
}  // namespace rollcall::simulation
