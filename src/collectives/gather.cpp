#include "collectives/collective.hpp"

namespace rollcall::collectives {
namespace {

std::vector<Round> rounds(const Call& call, int rank) {
    Round round{{Direction::send, call.root, Side::input, 0, call.count}};
    for (int peer = 0; rank == call.root && peer < call.ranks; ++peer) {
        round.push_back({Direction::receive, peer, Side::output, peer * call.count, call.count});
    }
    return {round};
}

}  // namespace

extern const Collective gather{
    .name = "gather",
    .summary = "The root receives one chunk from every rank, in rank order.",
    .routine = Routine::gather,
    .root = Root::receives,
    .output = chunk_per_rank,
    .bus_factor = all_but_own,
    .expect = [](const Call& call, int) { return chunk_of_each_rank(call, 0); },
    .rounds = rounds,
};

}  // namespace rollcall::collectives
