#include "nccl/split.hpp"

#include <algorithm>
#include <cstring>

#include "cuda/device.hpp"

namespace fake_gpu {
namespace {

struct SplitRequest {
    int color;
    int key;
    int physical_gpu;
    int ordinal;
};

template <class Value>
std::vector<Value> share_among(Communicator& parent, const Value& own) {
    const std::vector<std::byte> bytes = parent.share(std::as_bytes(std::span(&own, 1)));
    std::vector<Value> all(parent.ranks());
    std::memcpy(all.data(), bytes.data(), bytes.size());
    return all;
}

// Every rank does the same to its copy, so they agree on the wrong groups.
void spoil(std::vector<SplitRequest>& requests) {
    for (int rank = 0; rank + 1 < std::ssize(requests); ++rank) {
        SplitRequest& own = requests[rank];
        SplitRequest& next = requests[rank + 1];
        const Fault fault = Fault::of({rank, own.physical_gpu, own.ordinal, std::nullopt});
        if (fault.does(FaultKind::split_stray)) own.color = next.color;
        if (!fault.does(FaultKind::split_trade)) continue;
        std::swap(own.color, next.color);
        std::swap(own.key, next.key);
    }
}

}  // namespace

std::shared_ptr<Communicator> carry_out(const Split& split) {
    Communicator& parent = *split.parent;
    std::vector<SplitRequest> requests =
        share_among(parent, SplitRequest{split.color, split.key, physical_index(parent.device()), split.site.ordinal});
    spoil(requests);
    const int color = requests[parent.rank()].color;
    std::vector<int> members;
    for (int rank = 0; rank < parent.ranks() && color != NCCL_SPLIT_NOCOLOR; ++rank) {
        if (requests[rank].color == color) members.push_back(rank);
    }
    std::ranges::stable_sort(members, {}, [&](int rank) { return requests[rank].key; });

    const bool is_first = !members.empty() && members[0] == parent.rank();
    const std::vector<RendezvousId> meetings = share_among(parent, is_first ? open_meeting() : RendezvousId{});
    if (members.empty()) return nullptr;
    const auto place = static_cast<int>(std::ranges::find(members, parent.rank()) - members.begin());
    auto child =
        std::make_shared<Communicator>(meetings[members[0]], place, static_cast<int>(members.size()), split.site);
    child->connect();
    return child;
}

}  // namespace fake_gpu
