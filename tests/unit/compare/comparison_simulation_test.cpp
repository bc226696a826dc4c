#include <gtest/gtest.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numbers>
#include <random>

#include "compare/comparison.hpp"

// Simulated sweeps, judged as `rollcall compare` judges them. COMPARE_TRIALS and COMPARE_SEED repeat this at length.

namespace rollcall {
namespace {

constexpr int simulated_sizes = 28;

struct World {
    int base_runs = 5;
    int new_runs = 5;
    int placements = 1;
    double spike_rate = 0;     ///< of samples that are 30% slow
    double small_noise = 1;    ///< how many times noisier the smallest size is than the larger half
    double run_noise = 0;      ///< shared by all sizes of a run
    double stall_rate = 0;     ///< of samples that are 10 to 1,000 times slow, as on a machine that has other work
    double slow_run_rate = 0;  ///< of runs that take twice the time, as on cores that lie further apart
};

int number_from(const char* variable, int otherwise) {
    const char* const text = std::getenv(variable);
    return text == nullptr ? otherwise : std::stoi(text);
}

class Simulation {
public:
    Simulation(const World& world, int trials)
        : world_(world),
          trials_(number_from("COMPARE_TRIALS", trials)),
          random_(number_from("COMPARE_SEED", 1)),
          base_(blank_runs("base", world.base_runs)),
          fresh_(blank_runs("new", world.new_runs)) {}

    /// The percentage that do not pass when every time is multiplied by `factor`.
    double flagged(double factor = 1) {
        return percent("flagged", [&] { return !judge([&](std::uint64_t) { return factor; }).findings.empty(); });
    }

    /// The percentage that are SLOW and name the one size whose time was multiplied by `factor`.
    double named(double factor) {
        return percent("named", [&] {
            const std::uint64_t slowed_bytes = std::uint64_t{8} << random_() % simulated_sizes;
            const Comparison comparison =
                judge([&](std::uint64_t bytes) { return bytes == slowed_bytes ? factor : 1; });
            bool is_named = false;
            for (const ComparedCase& each : comparison.setups.at(0).cases) {
                is_named = is_named || (each.which.bytes == slowed_bytes && each.outcome == CaseOutcome::slower);
            }
            return is_named && verdict_of(comparison.findings) == Verdict::slow;
        });
    }

    /// The percentage that are SLOW when every time is multiplied by `factor`.
    double caught(double factor) {
        return percent("caught", [&] {
            return verdict_of(judge([&](std::uint64_t) { return factor; }).findings) == Verdict::slow;
        });
    }

private:
    std::vector<TimedRun> blank_runs(const std::string& side, int count) const {
        std::vector<TimedRun> runs(count, {.verdict = Verdict::pass});
        for (int nth = 0; nth < count; ++nth) {
            runs[nth].id = side + std::to_string(nth);
            for (int i = 0; i < simulated_sizes * world_.placements; ++i) {
                const std::uint64_t bytes = std::uint64_t{8} << i % simulated_sizes;
                runs[nth].times_us[{.bytes = bytes, .in_place = i >= simulated_sizes}] = 0;
            }
        }
        return runs;
    }

    // The standard fixes the engine's numbers, but not its distributions'.
    double uniform() { return (static_cast<double>(random_() >> 11) + 0.5) * 0x1p-53; }
    double normal() {
        const double radius = std::sqrt(-2 * std::log(uniform()));
        return radius * std::cos(2 * std::numbers::pi * uniform());
    }

    void measure(std::vector<TimedRun>& runs, const auto& factor_at) {
        for (TimedRun& run : runs) {
            double run_factor = 1 + world_.run_noise * normal();
            if (world_.slow_run_rate > 0 && uniform() < world_.slow_run_rate) run_factor *= 2;
            for (auto& [which, time_us] : run.times_us) {
                const auto bytes = static_cast<double>(which.bytes);
                const double smallness = std::max(0.0, 1 - 2 * std::log2(bytes / 8) / simulated_sizes);
                const double noise = 0.03 * (1 + (world_.small_noise - 1) * smallness);
                time_us = (20 + bytes / 2e5) * run_factor * factor_at(which.bytes) * (1 + noise * normal());
                if (uniform() < world_.spike_rate) time_us *= 1.3;
                if (world_.stall_rate > 0 && uniform() < world_.stall_rate) time_us *= std::pow(10, 1 + 2 * uniform());
            }
        }
    }

    Comparison judge(const auto& factor_at) {
        measure(base_, [](std::uint64_t) { return 1.0; });
        measure(fresh_, factor_at);
        return compare_runs(base_, fresh_);
    }

    double percent(const char* what, const auto& trial) {
        int count = 0;
        for (int nth = 0; nth < trials_; ++nth) count += trial() ? 1 : 0;
        std::printf("%s %.2f%% of %d\n", what, 100.0 * count / trials_, trials_);
        return 100.0 * count / trials_;
    }

    World world_;
    int trials_;
    std::mt19937_64 random_;
    std::vector<TimedRun> base_;
    std::vector<TimedRun> fresh_;
};

constexpr double tenth_less_bandwidth = 1 / 0.9;

TEST(SimulatedSweeps, FiveRunsEachFindATenthLessBandwidthAtOneSizeWithFewFalseAlarms) {
    for (const double spike_rate : {0.0, 0.02}) {
        EXPECT_GE(Simulation({.spike_rate = spike_rate}, 1500).named(tenth_less_bandwidth), 95);
        EXPECT_LE(Simulation({.spike_rate = spike_rate}, 2000).flagged(), 1);
    }
}

// Even a test that knew the noise, and saw no spikes, could find only 95% with 1% of false alarms.
TEST(SimulatedSweeps, ATenthMoreTimeIsUsuallyFoundWithOnePlacement) {
    for (const double spike_rate : {0.0, 0.02}) EXPECT_GE(Simulation({.spike_rate = spike_rate}, 200).named(1.1), 85);
}

TEST(SimulatedSweeps, ATenthMoreTimeIsFoundWithBothPlacements) {
    Simulation both({.placements = 2, .spike_rate = 0.02}, 400);
    EXPECT_GE(both.named(1.1), 95);
    EXPECT_LE(both.flagged(), 2);
}

TEST(SimulatedSweeps, OneNewRunIsJudgedByTheBaselinesNoise) {
    Simulation calm({.new_runs = 1}, 300);
    EXPECT_GE(calm.named(1.25), 95);
    EXPECT_LE(calm.flagged(), 2);

    Simulation spiky({.new_runs = 1, .placements = 2, .spike_rate = 0.02}, 300);
    EXPECT_GE(spiky.named(2), 95);
    EXPECT_GE(spiky.caught(tenth_less_bandwidth), 90);
    EXPECT_LE(spiky.flagged(), 2);
}

TEST(SimulatedSweeps, ASlowdownAtAllSizesIsNotMistakenForNoise) {
    EXPECT_GE(Simulation({.spike_rate = 0.02}, 100).caught(1.07), 99);
}

TEST(SimulatedSweeps, NoisySmallSizesAndSlowRunsAreSeldomSlow) {
    for (const World& world : {World{.small_noise = 5}, World{.run_noise = 0.03}}) {
        EXPECT_LE(Simulation(world, 500).caught(1), 2);
    }
}

TEST(SimulatedSweeps, UnchangedRepeatsAreSeldomSlowWhateverTheirNumber) {
    for (const auto& [base_runs, new_runs] : {std::pair{1, 1}, {2, 2}, {3, 3}, {5, 5}, {2, 1}, {5, 1}, {20, 1}}) {
        std::printf("%d and %d runs, on a steady machine and on a busy one\n", base_runs, new_runs);
        World world{.base_runs = base_runs, .new_runs = new_runs, .placements = 2, .spike_rate = 0.02};
        EXPECT_LE(Simulation(world, 150).caught(1), 2);
        world.run_noise = 0.15;
        world.stall_rate = 0.1;
        EXPECT_LE(Simulation(world, 150).caught(1), 2);
    }
}

TEST(SimulatedSweeps, OneNewRunOnAnUnsteadyMachineIsSeldomSlow) {
    for (const int base_runs : {2, 5}) {
        const World world{
            .base_runs = base_runs, .new_runs = 1, .placements = 2, .small_noise = 6, .slow_run_rate = 0.15};
        EXPECT_LE(Simulation(world, 150).caught(1), 2);
        EXPECT_EQ(Simulation(world, 50).flagged(3), 100);
        EXPECT_GE(Simulation(world, 50).caught(10), 70);
    }
}

TEST(SimulatedSweeps, FewRunsNeverPassASlowdownOfAQuarterAndCallAFourfoldTimeSlow) {
    for (const int runs : {1, 2, 3}) {
        Simulation few({.base_runs = runs, .new_runs = runs, .placements = 2, .spike_rate = 0.02}, 50);
        EXPECT_EQ(few.flagged(1.25), 100);
        EXPECT_GE(few.caught(4), 95);
    }
}

}  // namespace
}  // namespace rollcall
