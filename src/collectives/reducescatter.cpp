#include "collectives/collective.hpp"

namespace rollcall::collectives {

extern const Collective reducescatter{
    .name = "reducescatter",
    .summary = "Every rank receives its own chunk of the reduction of all inputs.",
    .routine = Routine::reducescatter,
    .reduces = true,
    .input = chunk_per_rank,
    .bus_factor = all_but_own,
    .expect = [](const Call& call, int rank) { return chunk_from(call, Origin::reduction, rank * call.count); },
};

}  // namespace rollcall::collectives
