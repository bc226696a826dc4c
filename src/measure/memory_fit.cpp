#include "measure/memory_fit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/bytes.hpp"
#include "core/diagnosis.hpp"
#include "core/fold_findings.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "ranks/assignment.hpp"

namespace rollcall {
namespace {

bool is_gpu(const Rank& rank) { return rank.device >= 0; }

/// Linux gives up page cache when a GPU's memory is allocated.
std::uint64_t available_bytes_in(const Memory& memory) { return memory.free_bytes + memory.cache_bytes; }

/// The contexts of this test's other ranks on the same GPU do not count.
std::uint64_t held_by_others(const Rank& rank, const Memory& memory, int sharers) {
    const std::uint64_t own_bytes = is_gpu(rank) ? (sharers - 1) * max_context_bytes(memory) : 0;
    return memory.others_bytes - std::min(memory.others_bytes, own_bytes);
}

/// Ranks that share a GPU can fill half of it with their own contexts and communicators.
bool is_busy(const Rank& rank, const Memory& memory, int sharers) {
    return is_gpu(rank) && available_bytes_in(memory) < memory.total_bytes / 2 &&
           (sharers == 1 || held_by_others(rank, memory, sharers) > 0);
}

/// Some memory is left for the library: NCCL allocates when it first uses a connection, and MPI during a reduction.
std::uint64_t usable_bytes(const Rank& rank, std::uint64_t free_bytes, int sharers) {
    const std::uint64_t share = free_bytes / sharers;
    return share - std::min(is_gpu(rank) ? GiB : 2 * GiB, share / 2);
}

/// The sentences that end a message about too little memory.
std::string memory_evidence(std::uint64_t needed_bytes, const Rank& rank, const Memory& memory, int sharers) {
    return fmt::format(
        "{} of buffers, and only {} can be used for them. The {} has {} free of {}{}{}.", format_bytes(needed_bytes),
        format_bytes(usable_bytes(rank, available_bytes_in(memory), sharers)), is_gpu(rank) ? "GPU" : "host",
        format_bytes(available_bytes_in(memory)), format_bytes(memory.total_bytes),
        sharers > 1 ? fmt::format(", shared by {} ranks", sharers) : "",
        is_busy(rank, memory, sharers) ? ", because another process holds most of its memory" : "");
}

void note_busy_gpus(const std::vector<Rank>& ranks, const std::vector<Memory>& memory, MemoryFit& fit) {
    const std::vector<int> sharers = count_sharers(ranks);
    std::set<int> busy_ranks;
    std::set<std::string> hosts;
    for (const Rank& rank : ranks) {
        if (!is_busy(rank, memory[rank.rank], sharers[rank.rank])) continue;
        busy_ranks.insert(rank.rank);
        hosts.insert(rank.host);
    }
    if (busy_ranks.empty()) return;
    fit.notes.push_back(
        fmt::format("{}: another process holds most of the GPU's memory, and may slow this test. "
                    "Find it with {}, and run the test again when it has ended.",
                    describe_ranks(busy_ranks, hosts), gpu_vendor.tool));
}

/// The most slots that a batch of the plan can use.
std::int64_t useful_slots(const Plan& plan, const MeasureOptions& options) {
    const CallOrder order = call_order(plan.method, options);
    const std::int64_t calls = std::max(order.warmup_calls(), order.loop_calls());
    return plan.method.checks_every ? 1 : std::min(calls, std::max(max_useful_slots, order.aggregated));
}

void size_buffers(const Plan& plan, const MeasureOptions& options, const std::vector<Rank>& ranks,
                  const std::vector<Memory>& memory, MemoryFit& fit) {
    // MPI's calls block, so short batches do not raise the time of a large call, and new host pages are slow to get.
    constexpr std::uint64_t max_host_bytes = 128 * MiB;
    constexpr std::int64_t max_extra_guards = 64;
    const std::uint64_t largest = plan.range.sizes[fit.sizes - 1];
    const BufferBytes used = plan.buffers_for(largest);
    const Method& method = plan.method;
    std::int64_t calls = options.verifies() ? useful_slots(plan, options) : 1;
    // With -z 3 the calls do not run back to back, so the slots are limited to what a CPU cache holds. The smallest
    // calls still run in batches, because verifying between them would slow them.
    if (method.blocking == Method::untimed_barrier) {
        const auto cached_calls = static_cast<std::int64_t>(64 * KiB / std::max(largest, KiB));
        calls = std::min(calls, std::max<std::int64_t>(cached_calls, method.aggregated));
    }
    const std::int64_t slots =
        slots_to_allocate(slot_stride(used[0]) + slot_stride(used[1]), calls, ranks, memory, max_host_bytes);
    fit.capacity = bytes_for_slots(used, slots);
    // The smaller sizes have more slots in the same buffers, and each slot has guards.
    const std::uint64_t available_bytes = bytes_for_extra_slots(ranks, memory);
    const std::uint64_t unused_bytes = available_bytes - std::min(available_bytes, fit.capacity[0] + fit.capacity[1]);
    const auto more_slots = static_cast<std::uint64_t>(std::min(calls - slots, max_extra_guards));
    for (std::uint64_t& bytes : fit.capacity) bytes += std::min(more_slots * slot_stride(1), unused_bytes / 2);
    if (options.verifies() && is_gpu(ranks[0]) && slots < method.aggregated) {
        fit.notes.push_back(
            fmt::format("at {} the buffers hold only {}, so the {} calls of an iteration (-m) go in several NCCL "
                        "groups. To time them as one group, add -c 0, which turns verification off.",
                        format_bytes(largest), count_of(slots, "call"), method.aggregated));
    }
}

}  // namespace

std::uint64_t bytes_for_extra_slots(const std::vector<Rank>& ranks, const std::vector<Memory>& memory) {
    const std::vector<int> sharers = count_sharers(ranks);
    std::uint64_t available_bytes = UINT64_MAX;
    for (const Rank& rank : ranks)
        available_bytes =
            std::min(available_bytes, usable_bytes(rank, memory[rank.rank].free_bytes, sharers[rank.rank]) / 2);
    return available_bytes;
}

MemoryFit fit_in_memory(const Plan& plan, const MeasureOptions& options, const std::vector<Rank>& ranks,
                        const std::vector<Memory>& memory) {
    const std::vector<int> sharers = count_sharers(ranks);
    const auto usable = [&](const Rank& rank) {
        return usable_bytes(rank, available_bytes_in(memory[rank.rank]), sharers[rank.rank]);
    };
    const auto usable_if_idle = [&](const Rank& rank) {
        const Memory& own = memory[rank.rank];
        const int count = sharers[rank.rank];
        return usable_bytes(rank, available_bytes_in(own) + held_by_others(rank, own, count), count);
    };
    const auto needed = [&](std::uint64_t size) {
        const BufferBytes bytes = plan.buffers_for(size);
        return bytes[0] + bytes[1];
    };
    const auto& sizes = plan.range.sizes;
    const auto count_within = [&](std::uint64_t available_bytes) -> std::size_t {
        return std::ranges::partition_point(sizes, [&](auto size) { return needed(size) <= available_bytes; }) -
               sizes.begin();
    };
    const Rank& fullest = *std::ranges::min_element(ranks, {}, usable);

    MemoryFit fit{.sizes = count_within(usable(fullest))};
    note_busy_gpus(ranks, memory, fit);
    if (fit.sizes > 0) size_buffers(plan, options, ranks, memory, fit);
    if (fit.sizes == sizes.size()) return fit;

    const std::string evidence =
        fmt::format("Size {} needs {}", format_bytes(sizes[fit.sizes]),
                    memory_evidence(needed(sizes[fit.sizes]), fullest, memory[fullest.rank], sharers[fullest.rank]));
    const bool would_fit_if_idle =
        count_within(usable_if_idle(*std::ranges::min_element(ranks, {}, usable_if_idle))) > fit.sizes;
    const bool is_used_by_others = is_busy(fullest, memory[fullest.rank], sharers[fullest.rank]) || would_fit_if_idle;
    if (fit.sizes == 0 || (plan.lowers_maximum ? would_fit_if_idle : plan.range.max_was_asked || is_used_by_others)) {
        fit.findings.push_back(
            {.kind = Verdict::incomplete,
             .rank = fullest.rank,
             .host = fullest.host,
             .text =
                 fmt::format("{} has too little free memory, so {} did not run. {} {}", describe(fullest),
                             count_of(sizes.size() - fit.sizes, "size"),
                             is_used_by_others ? "End the process that is using the memory, or ask for smaller sizes."
                                               : "Ask for smaller sizes.",
                             evidence),
             .diagnosis = is_used_by_others ? busy_gpu("too little free memory")
                                            : setup_problem("too little free memory", "ask for smaller sizes")});
    } else {
        fit.notes.push_back(fmt::format("{} has too little memory for larger sizes, so the sweep stops at {}. {}",
                                        describe(fullest), format_bytes(sizes[fit.sizes - 1]), evidence));
    }
    return fit;
}

std::int64_t slots_for_row(const Plan& plan, const MeasureOptions& options, const BufferBytes& capacity,
                           const Point& point, bool in_place) {
    const std::uint64_t misalignment_bytes = plan.method.misalignment * bytes_of(point.type_and_op.type);
    // Unverified calls go round the largest size's bytes, as those of nccl-tests do.
    const std::uint64_t guard = options.verifies() ? guard_bytes : 0;
    const std::uint64_t unused = misalignment_bytes + 2 * (guard_bytes - guard);
    std::int64_t slots = options.verifies() ? useful_slots(plan, options) : INT64_MAX;
    for (const int ranks : plan.group_sizes) {
        const BufferBytes used = buffer_bytes(plan.call(point, plan.calls_in_place(in_place), ranks));
        slots = std::min(slots, slots_in({capacity[0] - unused, capacity[1] - unused}, used, guard));
    }
    return slots;
}

std::int64_t slots_to_allocate(std::uint64_t slot_bytes, std::int64_t calls, const std::vector<Rank>& ranks,
                               const std::vector<Memory>& memory, std::uint64_t max_host_bytes) {
    // A batch of that much takes milliseconds on any link, and its start some microseconds.
    constexpr std::uint64_t max_gpu_bytes = 16 * GiB;
    const std::uint64_t available_bytes =
        std::min(is_gpu(ranks[0]) ? max_gpu_bytes : max_host_bytes, bytes_for_extra_slots(ranks, memory));
    return std::clamp<std::int64_t>(static_cast<std::int64_t>(available_bytes / slot_bytes), 1, calls);
}

std::vector<Finding> require_free_memory(std::uint64_t bytes, const std::vector<Rank>& ranks,
                                         const std::vector<Memory>& memory, std::string_view advice) {
    const std::vector<int> sharers = count_sharers(ranks);
    const auto usable = [&](const Rank& rank) {
        return usable_bytes(rank, available_bytes_in(memory[rank.rank]), sharers[rank.rank]);
    };
    const Rank& fullest = *std::ranges::min_element(ranks, {}, usable);
    if (bytes <= usable(fullest)) return {};
    return {
        {.kind = Verdict::incomplete,
         .rank = fullest.rank,
         .host = fullest.host,
         .text = fmt::format("{} has too little free memory, so nothing ran. {} The test needs {}", describe(fullest),
                             advice, memory_evidence(bytes, fullest, memory[fullest.rank], sharers[fullest.rank])),
         .diagnosis = setup_problem("too little free memory", "ask for a smaller size")}};
}

}  // namespace rollcall
