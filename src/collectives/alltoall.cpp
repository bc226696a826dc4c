#include "collectives/collective.hpp"

namespace rollcall::collectives {
namespace {

std::vector<Round> rounds(const Call& call, int /*rank*/) {
    Round round;
    for (int peer = 0; peer < call.ranks; ++peer) {
        round.push_back({Direction::send, peer, Side::input, peer * call.count, call.count});
        round.push_back({Direction::receive, peer, Side::output, peer * call.count, call.count});
    }
    return {round};
}

}  // namespace

extern const Collective alltoall{
    .name = "alltoall",
    .summary = "Every rank sends a different chunk to each rank.",
    .routine = Routine::alltoall,
    .input = chunk_per_rank,
    .output = chunk_per_rank,
    .bus_factor = all_but_own,
    .expect = [](const Call& call, int rank) { return chunk_of_each_rank(call, rank * call.count); },
    .rounds = rounds,
    .stages_in_place = true,
};

}  // namespace rollcall::collectives
