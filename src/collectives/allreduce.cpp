#include "collectives/collective.hpp"

namespace rollcall::collectives {

extern const Collective allreduce{
    .name = "allreduce",
    .summary = "Every rank receives the reduction of all inputs.",
    .routine = Routine::allreduce,
    .reduces = true,
    .bus_factor = [](int ranks) { return 2 * all_but_own(ranks); },
    .expect = [](const Call& call, int) { return chunk_from(call, Origin::reduction, 0); },
    .shares_output = true,
};

}  // namespace rollcall::collectives
