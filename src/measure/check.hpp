#pragma once

#include "backends/backend.hpp"
#include "judge/corruption.hpp"

namespace rollcall {

/// One of a lane's ranks, with its call and its memory.
struct Seat {
    int local;
    Place place;
    Call call;
    Buffers buffers;
};

/// Poisons the rank's output and writes its input, which in place covers some or all of that.
void set_stage(Lane& lane, const Seat& seat, const kernels::Pattern& pattern);

/// Verifies the rank's output. `Mismatch::wrong` is 0 when it is right.
Mismatch inspect(Lane& lane, const Seat& seat, const kernels::Pattern& pattern);

}  // namespace rollcall
