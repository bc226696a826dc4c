#pragma once

#include "collectives/layout.hpp"

// A rank's buffers are divided into slots, one for each call. A batch has at most as many calls as there are slots. The
// slots are filled, the calls run back to back, and then the slots are verified.

namespace rollcall {

/// A guard lies before and after each verified slot, to detect writes outside it. It is a page, to keep the alignment.
constexpr std::uint64_t guard_bytes = 4096;

/// More slots would gain nothing: the pause between batches is under 1% of the time of this many of the fastest calls.
constexpr std::int64_t max_useful_slots = 256;

/// The distance from the start of one slot to the next, for calls that use `used_bytes` of a buffer.
std::uint64_t slot_stride(std::uint64_t used_bytes, std::uint64_t guard = guard_bytes);

/// The sizes of two buffers that hold `count` slots, with their guards.
BufferBytes bytes_for_slots(const BufferBytes& used, std::uint64_t count);

/// The number of slots that fit in two buffers. At least one must fit.
std::int64_t slots_in(const BufferBytes& capacity, const BufferBytes& used, std::uint64_t guard = guard_bytes);

class Slots {
public:
    /// `buffers` points at the guard that lies before the first slot of each buffer.
    Slots(const Buffers& buffers, const BufferBytes& used, std::int64_t count, std::uint64_t guard = guard_bytes);

    std::int64_t count() const { return count_; }

    /// The buffers of a call. An unverified loop may have more calls than slots, and then reuses the slots in order.
    Buffers at(std::int64_t call) const {
        const std::uint64_t slot = call % count_;
        return {first_[0] + slot * strides_[0], first_[1] + slot * strides_[1]};
    }

private:
    Buffers first_;
    BufferBytes strides_;
    std::int64_t count_;
};

/// Consecutive calls of a loop.
struct Batch {
    std::int64_t first = 0;  ///< counted within the loop
    std::int64_t calls = 0;

    std::int64_t end() const { return first + calls; }
    bool operator==(const Batch&) const = default;
};

/// The batch that begins with call `first` of a loop of `calls`. It holds whole iterations of `aggregated` calls, or
/// a part of one where there are fewer slots than that.
Batch batch_at(std::int64_t first, std::int64_t calls, std::int64_t slots, std::int64_t aggregated = 1);

}  // namespace rollcall
