#pragma once

#include <cstdint>

// A made-up NCCL, to count how often the search behind `--tune` is right. It shares no logic with the search.

namespace rollcall::simulation {

/// Two algorithms and three protocols, on up to 32 channels. The sizes double.
struct TuningScenario {
    std::uint64_t min_bytes = 8;
    std::uint64_t max_bytes = std::uint64_t{1} << 30;
    double noise = 0.03;           ///< the standard deviation of a time
    bool noise_is_by_call = true;  ///< else by measurement, so that more calls do not reduce it
    double drift = 0;              ///< all times rise and fall by this fraction, in a period of 200 measurements
    double outlier_rate = 0;       ///< this share of the measurements takes 1.2 to 3 times as long
    bool all_tie = false;          ///< every candidate is as fast as the default, but for the planted one
    double gain = 0.15;            ///< in bandwidth, over the default
    int planted_sizes = 4;
    bool gain_needs_channels = false;  ///< the gain comes with 8 channels only
};

struct TuningTrials {
    int found = 0;                 ///< the planted choice was recommended at every one of its sizes
    int one_range = 0;             ///< and these sizes were one range
    int false_alarms = 0;          ///< the run without a planted gain recommended a change
    int beyond = 0;                ///< the run with it recommended a change at another size
    double mean_gain_percent = 0;  ///< as reported for the planted sizes
    /// The time of all calls in the runs with a planted gain, over that of a default sweep's row for every candidate.
    double time_share = 0;
};

/// Each trial tunes once where the default is best, and once with a gain in a random range and combination.
TuningTrials run_tuning_trials(const TuningScenario& scenario, int trials, std::uint64_t seed);

}  // namespace rollcall::simulation
