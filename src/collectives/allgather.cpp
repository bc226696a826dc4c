#include "collectives/collective.hpp"

namespace rollcall::collectives {
namespace {

std::vector<Round> rounds(const Call& call, int /*rank*/) {
    Round round;
    for (int peer = 0; peer < call.ranks; ++peer) {
        round.push_back({Direction::send, peer, Side::input, 0, call.count});
        round.push_back({Direction::receive, peer, Side::output, peer * call.count, call.count});
    }
    return {round};
}

}  // namespace

extern const Collective allgather{
    .name = "allgather",
    .summary = "Every rank gives one chunk and receives all of them, in rank order.",
    .routine = Routine::allgather,
    .output = chunk_per_rank,
    .bus_factor = all_but_own,
    .expect = [](const Call& call, int) { return chunk_of_each_rank(call, 0); },
    .rounds = rounds,
    .shares_output = true,
};

}  // namespace rollcall::collectives
