#include "collectives/collective.hpp"

namespace rollcall::collectives {
namespace {

/// What a rank sends to the rank `distance` after it, and receives from the one that far before.
struct Share {
    int distance;
    std::uint64_t offset;
    std::uint64_t count;
};

/// Shares grow with the distance, from nothing for the rank itself, and are rounded down to 16 bytes.
std::vector<Share> shares(const Call& call) {
    if (call.ranks == 1) return {{0, 0, call.count}};
    const std::uint64_t step = 16 / bytes_of(call.type);
    std::vector<Share> all;
    std::uint64_t offset = 0;
    for (int distance = 1; distance < call.ranks; ++distance) {
        all.push_back({distance, offset, 2 * call.count * distance / (call.ranks - 1) / step * step});
        offset += all.back().count;
    }
    return all;
}

std::uint64_t all_shares(const Call& call) {
    const Share last = shares(call).back();
    return last.offset + last.count;
}

int sender(const Call& call, int rank, const Share& share) { return (rank - share.distance + call.ranks) % call.ranks; }

std::vector<Stretch> expect(const Call& call, int rank) {
    std::vector<Stretch> stretches;
    for (const Share& share : shares(call)) {
        stretches.push_back({share.offset, share.count, {sender(call, rank, share), share.offset, 0}});
    }
    return stretches;
}

std::vector<Round> rounds(const Call& call, int rank) {
    Round round;
    for (const Share& share : shares(call)) {
        round.push_back(
            {Direction::send, (rank + share.distance) % call.ranks, Side::input, share.offset, share.count});
        round.push_back({Direction::receive, sender(call, rank, share), Side::output, share.offset, share.count});
    }
    return {round};
}

}  // namespace

extern const Collective alltoallv{
    .name = "alltoallv",
    .summary = "Every rank sends to each other rank, and more to those further away.",
    .routine = Routine::alltoallv,
    .input = all_shares,
    .output = all_shares,
    .bus_factor = all_but_own,
    .expect = expect,
    .rounds = rounds,
    .stages_in_place = true,
};

}  // namespace rollcall::collectives
