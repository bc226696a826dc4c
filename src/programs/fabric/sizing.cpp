#include "programs/fabric/sizing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/bytes.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "measure/memory_fit.hpp"
#include "programs/fabric/rank_tester.hpp"

namespace rollcall::fabric {
namespace {

// A transfer of these sizes takes a few milliseconds, at 400 Gbit/s and at 25 Gbit/s respectively.
constexpr std::uint64_t default_gpu_bytes = 256 * MiB;
constexpr std::uint64_t default_host_bytes = 16 * MiB;
constexpr std::uint64_t least_default_bytes = 64 * KiB;
// A larger size would leave a small GPU too few slots for timed calls that follow each other directly.
constexpr std::uint64_t gpu_memory_per_default_size = 32;

}  // namespace

Sizing choose_size(std::optional<std::uint64_t> asked, const std::vector<Rank>& ranks,
                   const std::vector<std::optional<Memory>>& memory, std::int64_t transfers) {
    std::vector<std::string> busy;
    for (const Rank& rank : ranks) {
        if (memory[rank.rank].value_or(Memory{}).is_mostly_held_by_others()) busy.push_back(describe(rank));
    }
    constexpr Memory unlimited_memory{.free_bytes = UINT64_MAX, .total_bytes = UINT64_MAX};
    std::vector<Memory> room;
    for (const std::optional<Memory>& own : memory) {
        room.push_back(own.value_or(unlimited_memory));
        if (room.back().is_mostly_held_by_others() && 2 * busy.size() < ranks.size()) room.back() = unlimited_memory;
    }

    const std::uint64_t usual = ranks[0].device < 0 ? default_host_bytes : default_gpu_bytes;
    Sizing sizing{.bytes = asked.value_or(usual)};
    const auto memory_findings = [&] {
        return require_free_memory(RankTester::bytes_needed(sizing.bytes), ranks, room);
    };
    const std::uint64_t largest_default =
        ranks[0].device < 0
            ? usual
            : std::ranges::min(room, {}, &Memory::total_bytes).total_bytes / gpu_memory_per_default_size;
    while (!asked && sizing.bytes > least_default_bytes &&
           (sizing.bytes > largest_default || !memory_findings().empty()))
        sizing.bytes /= 2;
    sizing.findings = memory_findings();
    // A busy GPU that has room for one slot must not fail for want of more.
    for (const Rank& rank : ranks) {
        const Memory own = memory[rank.rank].value_or(unlimited_memory);
        if (own.free_bytes >= RankTester::bytes_needed(sizing.bytes)) room[rank.rank] = own;
    }
    sizing.slots =
        slots_to_allocate(RankTester::bytes_needed(sizing.bytes), std::min(transfers, max_useful_slots), ranks, room);
    if (!asked && sizing.bytes < usual && sizing.findings.empty()) {
        sizing.notes.push_back(
            fmt::format("the size was reduced to {}, because not every rank has enough memory for {}.",
                        format_bytes(sizing.bytes), format_bytes(2 * sizing.bytes)));
    }
    if (!busy.empty()) {
        sizing.notes.push_back(fmt::format(
            "{}: another process uses most of the GPU's memory, and may disturb the times. Find it with {}.",
            list_of(busy), gpu_vendor.tool));
    }
    return sizing;
}

}  // namespace rollcall::fabric
