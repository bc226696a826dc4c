#pragma once

#include "backends/backend.hpp"
#include "judge/corruption.hpp"

namespace rollcall {

/// One of this process's ranks, with its memory.
struct Seat {
    int local;
    int rank;
    Buffers buffers;
};

/// Poisons the rank's output and writes its input, which in place covers some or all of that.
void set_stage(Backend& backend, const Seat& seat, const Call& call, const kernels::Pattern& pattern);

/// Verifies the rank's output. `Mismatch::wrong` is 0 when it is right.
Mismatch inspect(Backend& backend, const Seat& seat, const Call& call, const kernels::Pattern& pattern);

}  // namespace rollcall
