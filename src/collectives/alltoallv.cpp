#include <algorithm>

#include "collectives/collective.hpp"
#include "collectives/traffic.hpp"

namespace rollcall::collectives {
namespace {

/// A rank's exchanges in one direction, laid end to end by distance. Without a matrix, every rank has the same sizes.
Round shares(const Call& call, int rank, Direction direction) {
    const Traffic by_distance;
    const Traffic& traffic = call.traffic != nullptr ? *call.traffic : by_distance;
    const bool sends = direction == Direction::send;
    const std::uint64_t size = bytes_of(call.type);
    Round all;
    std::uint64_t offset = 0;
    for (int distance = 0; distance < call.ranks; ++distance) {
        const int peer = (rank + (sends ? distance : call.ranks - distance)) % call.ranks;
        const std::uint64_t count =
            traffic.bytes(sends ? rank : peer, sends ? peer : rank, call.ranks, chunk_per_rank(call) * size) / size;
        all.push_back({direction, peer, sends ? Side::input : Side::output, offset, count});
        offset += count;
    }
    return all;
}

bool has_matrix(const Call& call) { return call.traffic != nullptr && !call.traffic->matrix.empty(); }

template <Direction direction>
std::uint64_t busiest(const Call& call) {
    std::uint64_t most = 0;
    for (int rank = 0; rank < (has_matrix(call) ? call.ranks : 1); ++rank) {
        const Transfer last = shares(call, rank, direction).back();
        most = std::max(most, last.offset + last.count);
    }
    return most;
}

// Both buffers have the same length, so that in place either can hold the input.
std::uint64_t extent(const Call& call) {
    return std::max(busiest<Direction::send>(call), busiest<Direction::receive>(call));
}

std::vector<Segment> expect(const Call& call, int rank) {
    std::vector<Segment> segments;
    for (const Transfer& share : shares(call, rank, Direction::receive)) {
        const std::size_t distance = segments.size();
        const std::uint64_t sent_from =
            has_matrix(call) ? shares(call, share.peer, Direction::send)[distance].offset : share.offset;
        segments.push_back({share.offset, share.count, {share.peer, sent_from, 0}});
    }
    return segments;
}

std::vector<Round> rounds(const Call& call, int rank) {
    Round round = shares(call, rank, Direction::send);
    const Round received = shares(call, rank, Direction::receive);
    round.insert(round.end(), received.begin(), received.end());
    return {round};
}

}  // namespace

extern const Collective alltoallv{
    .name = "alltoallv",
    .summary = "Every rank sends to each other rank, and more to those further away.",
    .routine = Routine::alltoallv,
    .input = extent,
    .output = extent,
    .bus_factor = all_but_own,
    .expect = expect,
    .rounds = rounds,
    .stages_in_place = true,
};

}  // namespace rollcall::collectives
