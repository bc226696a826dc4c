#include "backends/device.hpp"

#include <algorithm>

namespace rollcall {

std::uint64_t largest_growth(const std::vector<Memory>& before, const std::vector<Memory>& after) {
    std::uint64_t largest = 0;
    for (std::size_t i = 0; i < before.size(); ++i)
        largest = std::max(largest, after[i].used_bytes - std::min(after[i].used_bytes, before[i].used_bytes));
    return largest;
}

Buffers allocate_buffers(Stream& stream, const BufferBytes& bytes, Allocator allocator) {
    Buffers buffers{};
    for (std::size_t i = 0; i < buffers.size(); ++i) {
        buffers[i] = stream.device().allocate(bytes[i], allocator);
        // In host memory this also causes the page faults, which must not happen in a timed loop.
        if (bytes[i] > 0) stream.zero(buffers[i], bytes[i]);
    }
    return buffers;
}

}  // namespace rollcall
