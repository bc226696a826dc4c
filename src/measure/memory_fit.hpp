#pragma once

#include "backends/device.hpp"
#include "core/bytes.hpp"
#include "measure/rows.hpp"
#include "measure/slots.hpp"

namespace rollcall {

struct MemoryFit {
    std::size_t sizes = 0;   ///< how many of the plan's sizes fit on every rank
    BufferBytes capacity{};  ///< what each rank allocates
    std::vector<std::string> notes;
    std::vector<Finding> findings;
};

/// Decides which sizes fit, and how large the buffers are. A size fits if one slot of it does. A size that does not fit
/// is INCOMPLETE if the user asked for it, or if another process is using the memory. Otherwise the sweep ends before
/// it, with a note. `memory` is indexed by rank.
MemoryFit fit_in_memory(const Plan& plan, const MeasureOptions& options, const std::vector<Rank>& ranks,
                        const std::vector<Memory>& memory);

/// The number of slots that a row uses in buffers that `fit_in_memory` has sized. It is the same in every group.
std::int64_t slots_for_row(const Plan& plan, const MeasureOptions& options, const BufferBytes& capacity,
                           const Point& point, bool in_place);

/// Buffers with more than one slot may take half of the fullest rank's usable memory. They leave the page cache alone,
/// because some drivers fail to reclaim it.
std::uint64_t bytes_for_extra_slots(const std::vector<Rank>& ranks, const std::vector<Memory>& memory);

/// The number of slots that each rank allocates for a loop of `calls`. `slot_bytes` counts both buffers. There is
/// always one slot. Several must fit in half of the fullest rank's usable memory, and in 16 GiB on a GPU or
/// `max_host_bytes` in host memory.
std::int64_t slots_to_allocate(std::uint64_t slot_bytes, std::int64_t calls, const std::vector<Rank>& ranks,
                               const std::vector<Memory>& memory, std::uint64_t max_host_bytes = 512 * MiB);

/// Returns an INCOMPLETE finding for the fullest rank, unless every rank can allocate `bytes` of buffers.
std::vector<Finding> require_free_memory(std::uint64_t bytes, const std::vector<Rank>& ranks,
                                         const std::vector<Memory>& memory,
                                         std::string_view advice = "Ask for a smaller size with --size.");

}  // namespace rollcall
