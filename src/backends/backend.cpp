#include "backends/backend.hpp"

#include <algorithm>
#include <set>

namespace rollcall {

void Operation::enqueue_marked(Lane& lane, std::span<const Buffers> buffers) {
    lane.mark(0);
    enqueue(buffers);
    lane.mark(1);
}

std::vector<Place> places_of(const std::vector<Rank>& ranks, int process) {
    std::vector<Place> places;
    for (const Group& group : groups_of(ranks)) {
        const int members = static_cast<int>(group.ranks.size());
        for (int member = 0; member < members; ++member) {
            const int rank = group.ranks[member];
            if (ranks[rank].process == process) places.push_back({rank, group.number, member, members});
        }
    }
    std::ranges::sort(places, {}, &Place::rank);
    return places;
}

std::uint64_t largest_growth(const std::vector<Memory>& before, const std::vector<Memory>& after) {
    std::uint64_t most = 0;
    for (std::size_t i = 0; i < before.size(); ++i)
        most = std::max(most, after[i].used_bytes - std::min(after[i].used_bytes, before[i].used_bytes));
    return most;
}

std::vector<int> ranks_with_failed_checks(const std::vector<const Lane*>& lanes) {
    std::set<int> ranks;
    for (const Lane* lane : lanes) {
        for (int local = 0; local < std::ssize(lane->places()); ++local) {
            if (lane->failed_checks(local) > 0) ranks.insert(lane->places()[local].rank);
        }
    }
    return {ranks.begin(), ranks.end()};
}

}  // namespace rollcall
