#pragma once

#include <cstdint>
#include <string>

namespace rollcall {

/// The calls of one row are numbered from 0: first the warm-up, then the timed loop, then the verification calls of
/// `-c`.
struct CallOrder {
    std::int64_t warmups = 0;     ///< the number of warm-up iterations
    std::int64_t iterations = 0;  ///< of the timed loop
    std::int64_t aggregated = 1;  ///< calls in an iteration
    std::int64_t launches = 1;    ///< how often a graph repeats the timed loop
    std::int64_t verification_calls = 0;
    bool counts_steps = false;  ///< an iteration is a step of a workload, and `iterations` is not known

    std::int64_t warmup_calls() const { return warmups * aggregated; }
    std::int64_t loop_calls() const { return iterations * aggregated; }
    std::int64_t first_of_launch(std::int64_t launch) const { return warmup_calls() + launch * loop_calls(); }

    /// `iteration 7 of 20`, `call 2 of warm-up iteration 1 of 5`, `iteration 7 of 20 in graph launch 2 of 3`.
    std::string describe(std::int64_t call) const;
};

}  // namespace rollcall
