#include "backends/backend.hpp"

#include <algorithm>

namespace rollcall {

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

}  // namespace rollcall
