#pragma once

#include "compare/noise.hpp"

// Real times are not normally distributed. One size may have a spike, a whole run may drift to be slow or fast, and a
// few runs may show neither. Student's t alone would therefore call many unchanged repeats slow. The constants were
// chosen on real repeats with tests/bench/compare_rates.cpp.

namespace rollcall {

/// The spikes and the drift that the repeats of a sweep show, as logarithms.
struct Disturbances {
    std::vector<double> spikes;  ///< how far each removed time is over its side's mean
    double run_noise = 0;        ///< the standard deviation of whole runs
    double min_run_noise = 0;    ///< a lower bound on that, in case the runs agree by chance
};

/// Raises each estimate's `noise_threshold` to cover spikes and drift, and sets its `spike` and `observed_threshold`.
void allow_for_heavy_tails(std::span<const Repeats> sweep, Disturbances seen, double false_alarm,
                           std::span<Estimate> estimates);

}  // namespace rollcall
