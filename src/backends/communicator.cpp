#include "backends/communicator.hpp"

#include <algorithm>
#include <set>

namespace rollcall {

void Operation::enqueue_between_events(std::span<Stream* const> streams, std::span<const Buffers> buffers) {
    record_events(streams, 0);
    enqueue(buffers);
    record_events(streams, 1);
}

std::vector<CommRank> comm_ranks_of(const std::vector<Rank>& ranks, int process) {
    std::vector<CommRank> comm_ranks;
    for (const Group& group : groups_of(ranks)) {
        const int members = static_cast<int>(group.ranks.size());
        for (int member = 0; member < members; ++member) {
            const int rank = group.ranks[member];
            if (ranks[rank].process == process) comm_ranks.push_back({rank, group.number, member, members});
        }
    }
    std::ranges::sort(comm_ranks, {}, &CommRank::rank);
    return comm_ranks;
}

std::vector<int> ranks_with_failed_verifications(const std::vector<const Communicator*>& communicators) {
    std::set<int> ranks;
    for (const Communicator* communicator : communicators) {
        for (int local = 0; local < std::ssize(communicator->comm_ranks()); ++local) {
            if (communicator->stream(local).failed_verifications() > 0)
                ranks.insert(communicator->comm_ranks()[local].rank);
        }
    }
    return {ranks.begin(), ranks.end()};
}

}  // namespace rollcall
