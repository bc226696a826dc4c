// How often the search behind --tune finds a planted gain, how often it recommends a change where the default is best,
// and how long it takes. It exits with 1 if a scenario misses a target.

#include <fmt/format.h>

#include <cstdio>

#include "core/text.hpp"
#include "simulator/tuning_simulator.hpp"

namespace {

using rollcall::simulation::TuningScenario;

constexpr double least_found_percent = 99;
constexpr double most_false_alarm_percent = 1;
constexpr double most_time_share = 1.0 / 3;

/// The limit on false alarms holds for every scenario.
struct NamedScenario {
    const char* name;
    TuningScenario scenario;
    bool must_find = true;
    bool must_be_quick = true;
};

constexpr NamedScenario scenarios[] = {
    {"noise of each call", {}},
    {"noise of each measurement", {.noise_is_by_call = false}},
    {"  and 5% drift", {.noise_is_by_call = false, .drift = 0.05}},
    {"  and drift and 2% outliers", {.noise_is_by_call = false, .drift = 0.05, .outlier_rate = 0.02}},
    {"  gain at one size", {.noise_is_by_call = false, .planted_sizes = 1}},
    {"  gain on 8 channels only", {.noise_is_by_call = false, .gain_needs_channels = true}},
    {"  all others tie", {.noise_is_by_call = false, .all_tie = true}, true, false},
    {"  ties, drift and outliers",
     {.noise_is_by_call = false, .drift = 0.05, .outlier_rate = 0.02, .all_tie = true},
     true,
     false},
    {"  only sizes to 64 KiB", {.max_bytes = 1 << 16, .noise_is_by_call = false}, true, false},
    {"  gain of 8%", {.noise_is_by_call = false, .gain = 0.08}, false},
    {"  10% noise and ties", {.noise = 0.1, .noise_is_by_call = false, .all_tie = true}, false, false}};

}  // namespace

int main(int argc, char** argv) {
    using namespace rollcall;
    const int trials = argc > 1 ? to_number<int>(argv[1]).value_or(0) : 1000;
    const int seed = argc > 2 ? to_number<int>(argv[2]).value_or(0) : 1;
    if (argc > 3 || trials < 1 || seed < 1) {
        fmt::print(stderr, "usage: tuning_bench [TRIALS [SEED]]\n");
        return 2;
    }
    const auto percent = [&](int count) { return 100.0 * count / trials; };
    bool meets_targets = true;
    fmt::print("{:<30} {:>8} {:>10} {:>7} {:>12} {:>8} {:>6}\n", "scenario", "found", "one range", "gain",
               "false alarm", "beyond", "time");
    for (const NamedScenario& each : scenarios) {
        const simulation::TuningTrials counts = simulation::run_tuning_trials(each.scenario, trials, seed);
        const bool misses = percent(counts.false_alarms) > most_false_alarm_percent ||
                            (each.must_find && percent(counts.found) < least_found_percent) ||
                            (each.must_be_quick && counts.time_share > most_time_share);
        meets_targets = meets_targets && !misses;
        fmt::print("{:<30} {:>7.2f}% {:>9.1f}% {:>6.1f}% {:>11.2f}% {:>7.2f}% {:>6.2f}{}\n", each.name,
                   percent(counts.found), percent(counts.one_range), counts.mean_gain_percent,
                   percent(counts.false_alarms), percent(counts.beyond), counts.time_share, misses ? "  MISSED" : "");
        std::fflush(stdout);
    }
    return meets_targets ? 0 : 1;
}
