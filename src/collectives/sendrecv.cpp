#include "collectives/collective.hpp"

namespace rollcall::collectives {
namespace {

int previous(const Call& call, int rank) { return (rank + call.ranks - 1) % call.ranks; }

std::vector<Round> rounds(const Call& call, int rank) {
    return {{{Direction::send, (rank + 1) % call.ranks, Side::input, 0, call.count},
             {Direction::receive, previous(call, rank), Side::output, 0, call.count}}};
}

}  // namespace

extern const Collective sendrecv{
    .name = "sendrecv",
    .summary = "Every rank sends its input to the next, in a ring.",
    .expect = [](const Call& call, int rank) { return chunk_from(call, previous(call, rank), 0); },
    .rounds = rounds,
    .stages_in_place = true,
    .op_label = "sum",  // as nccl-tests prints it
};

}  // namespace rollcall::collectives
