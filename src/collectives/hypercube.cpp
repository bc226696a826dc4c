#include "collectives/collective.hpp"

namespace rollcall::collectives {
namespace {

// Each round doubles what a rank holds, by a swap with the rank that differs from it in one bit.
std::vector<Round> rounds(const Call& call, int rank) {
    std::vector<Round> all;
    for (int held = 1; held < call.ranks; held *= 2) {
        const int peer = rank ^ held;
        const auto start = [&](int holder) { return call.count * (holder - holder % held); };
        all.push_back({{Direction::send, peer, Side::output, start(rank), held * call.count},
                       {Direction::receive, peer, Side::output, start(peer), held * call.count}});
    }
    return all;
}

}  // namespace

extern const Collective hypercube{
    .name = "hypercube",
    .summary = "An allgather by swaps between pairs, on a power of two of ranks.",
    .output = chunk_per_rank,
    .alg_factor = all_but_own,
    .expect = [](const Call& call, int) { return chunk_of_each_rank(call, 0); },
    .rounds = rounds,
    .keeps_own_chunk = true,
    .needs_power_of_two = true,
    .shares_output = true,
};

}  // namespace rollcall::collectives
