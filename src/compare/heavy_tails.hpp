#pragma once

#include "compare/noise.hpp"

// Real times are not normal. One size may meet a spike, a whole run may meet a slow or a fast spell, and a few runs
// need not show either. So Student's t alone would call many unchanged repeats slow. The constants were chosen on real
// repeats with tests/bench/compare_rates.cpp.

namespace rollcall {

/// What the repeats of a sweep show of their disturbances, as logarithms.
struct Disturbances {
    std::vector<double> spikes;  ///< how far each time that was set aside is over its side's mean
    double run_noise = 0;        ///< the standard deviation of whole runs
    double min_run_noise = 0;    ///< what that may be, if the runs agree only by luck
};

/// Raises each estimate's `noise_threshold` to what spikes and spells explain, and sets its `spike` and
/// `observed_threshold`.
void allow_for_heavy_tails(std::span<const Repeats> sweep, Disturbances seen, double false_alarm,
                           std::span<Estimate> estimates);

}  // namespace rollcall
