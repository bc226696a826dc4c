#pragma once

#include <functional>

#include "collectives/layout.hpp"
#include "judge/corruption.hpp"
#include "kernels/evidence.hpp"

namespace rollcall {

/// What one rank's checks of a row should have seen.
struct Scene {
    Call call;
    int member;
    /// For a check, counted from 0. -1 is the data that the warm-up and the timed calls began with.
    std::function<kernels::Pattern(std::int64_t check)> pattern_for;
};

/// Works out what the first wrong data was, by making again whatever it might have been. It leaves the mismatch's
/// `rank` and `overrun` alone.
Mismatch examine(const Scene& scene, const kernels::Evidence& evidence);

}  // namespace rollcall
