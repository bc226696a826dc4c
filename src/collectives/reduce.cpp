#include "collectives/collective.hpp"

namespace rollcall::collectives {

extern const Collective reduce{
    .name = "reduce",
    .summary = "The root receives the reduction of all inputs.",
    .routine = Routine::reduce,
    .reduces = true,
    .root = Root::receives,
    .expect = [](const Call& call, int) { return chunk_from(call, Origin::reduction, 0); },
};

}  // namespace rollcall::collectives
