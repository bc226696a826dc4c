#include "measure/slots.hpp"

#include <algorithm>

namespace rollcall {

std::uint64_t slot_stride(std::uint64_t used_bytes, std::uint64_t guard) {
    constexpr std::uint64_t alignment = 256;
    return (used_bytes + alignment - 1) / alignment * alignment + 2 * guard;
}

BufferBytes bytes_for_slots(const BufferBytes& used, std::uint64_t count) {
    return {count * slot_stride(used[0]), count * slot_stride(used[1])};
}

std::int64_t slots_in(const BufferBytes& capacity, const BufferBytes& used, std::uint64_t guard) {
    std::uint64_t slots = INT64_MAX;
    for (std::size_t i = 0; i < used.size(); ++i) {
        const std::uint64_t stride = slot_stride(used[i], guard);
        if (stride > 0) slots = std::min(slots, (capacity[i] - used[i] - 2 * guard) / stride + 1);
    }
    return static_cast<std::int64_t>(slots);
}

Slots::Slots(const Buffers& buffers, const BufferBytes& used, std::int64_t count, std::uint64_t guard)
    : first_{buffers[0] + guard, buffers[1] + guard},
      strides_{slot_stride(used[0], guard), slot_stride(used[1], guard)},
      count_(count) {}

Batch batch_at(std::int64_t first, std::int64_t calls, std::int64_t slots, std::int64_t aggregated) {
    const std::int64_t most =
        slots >= aggregated ? slots / aggregated * aggregated : std::min(slots, aggregated - first % aggregated);
    return {first, std::min(most, calls - first)};
}

}  // namespace rollcall
