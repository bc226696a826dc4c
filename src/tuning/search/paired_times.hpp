#pragma once

#include <vector>

namespace rollcall::tuning {

/// Times of a candidate, each with the default's time from the same round. All are positive.
struct PairedTimes {
    std::vector<double> candidate_us;
    std::vector<double> default_us;

    int pairs() const { return static_cast<int>(candidate_us.size()); }
};

/// From the middle half of the values, so that outliers do not count.
struct GainEstimate {
    double gain_percent = 0;   ///< in bandwidth
    double noise_percent = 0;  ///< the standard error of the gain; 0 for a single pair
    double default_us = 0;
};

/// There must be a pair.
GainEstimate estimate_gain(const PairedTimes& times);

enum class Confirmation { undecided, confirmed, rejected };

/// A sequential sign test, which may be asked after every pair. If the candidate is as likely to lose a pair as to win
/// it, the chance that it is ever confirmed is at most `false_alarm_rate`, whatever the distribution of the noise.
Confirmation judge_pairs(const PairedTimes& times, double tolerance_percent, double false_alarm_rate);

}  // namespace rollcall::tuning
