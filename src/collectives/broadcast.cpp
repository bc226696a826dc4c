#include "collectives/collective.hpp"

namespace rollcall::collectives {

extern const Collective broadcast{
    .name = "broadcast",
    .summary = "Every rank receives the root's input.",
    .routine = Routine::broadcast,
    .root = Root::sends,
    .expect = [](const Call& call, int) { return chunk_from(call, call.root, 0); },
    .shares_output = true,
};

}  // namespace rollcall::collectives
