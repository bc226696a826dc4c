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

/// A size that does not fit is INCOMPLETE if the user asked for it, or if another process's memory is the reason.
/// Otherwise the maximum shrinks, with a note. One slot decides whether a size fits. `memory` is indexed by rank.
MemoryFit fit_in_memory(const Plan& plan, const MeasureOptions& options, const std::vector<Rank>& ranks,
                        const std::vector<Memory>& memory);

/// How many slots a row uses, of buffers that `fit_in_memory` sized. It is the same in every group.
std::int64_t slots_for_row(const Plan& plan, const MeasureOptions& options, const BufferBytes& capacity,
                           const Point& point, bool in_place);

/// How many slots of `slot_bytes` (both buffers together) each rank takes for a loop of `calls`: at least one, and
/// beyond that within half of the tightest rank's room, and within 16 GiB on a GPU or `max_host_bytes` on a host.
std::int64_t slots_to_allocate(std::uint64_t slot_bytes, std::int64_t calls, const std::vector<Rank>& ranks,
                               const std::vector<Memory>& memory, std::uint64_t max_host_bytes = 512 * MiB);

/// INCOMPLETE, for the rank with the least room, unless every rank has room for that many bytes of buffers.
std::vector<Finding> require_free_memory(std::uint64_t bytes, const std::vector<Rank>& ranks,
                                         const std::vector<Memory>& memory);

}  // namespace rollcall
