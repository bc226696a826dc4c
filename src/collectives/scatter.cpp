#include "collectives/collective.hpp"

namespace rollcall::collectives {
namespace {

std::vector<Round> rounds(const Call& call, int rank) {
    Round round{{Direction::receive, call.root, Side::output, 0, call.count}};
    for (int peer = 0; rank == call.root && peer < call.ranks; ++peer) {
        round.push_back({Direction::send, peer, Side::input, peer * call.count, call.count});
    }
    return {round};
}

}  // namespace

extern const Collective scatter{
    .name = "scatter",
    .summary = "Every rank receives its own chunk of the root's input.",
    .routine = Routine::scatter,
    .root = Root::sends,
    .input = chunk_per_rank,
    .bus_factor = all_but_own,
    .expect = [](const Call& call, int rank) { return chunk_from(call, call.root, rank * call.count); },
    .rounds = rounds,
};

}  // namespace rollcall::collectives
