#include "measure/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

template <class T>
std::vector<T> one_or_all(const std::optional<T>& one, std::span<const T> all) {
    return one ? std::vector<T>{*one} : std::vector<T>(all.begin(), all.end());
}

/// Why the platform cannot run that op on that type; empty when it can.
std::string obstacle(DataType type, ReduceOp op, const Platform& platform) {
    const bool scales = op == ReduceOp::avg || op == ReduceOp::mulsum;
    if (platform.uses_nccl && platform.ranks == 1 && is_fp8(type) && scales) return "NCCL cannot scale fp8 on one rank";
    if (op == ReduceOp::avg && kernels::average_is_always_zero(type, platform.ranks)) {
        return fmt::format("the type is too narrow for an average over {} ranks, which could only be zero",
                           platform.ranks);
    }
    return "";
}

void choose_arithmetics(const SweepOptions& options, const Platform& platform, Plan& plan) {
    const auto ops =
        plan.collective->reduces ? one_or_all<ReduceOp>(options.op, all_reduce_ops) : std::vector{ReduceOp::none};
    std::map<std::string, std::vector<std::string>> skipped_by_reason;
    for (const DataType type : one_or_all<DataType>(options.type, all_data_types)) {
        if (is_fp8(type) && !platform.lacks_fp8.empty()) {
            skipped_by_reason[platform.lacks_fp8].emplace_back(name_of(type));
            continue;
        }
        for (const ReduceOp op : ops) {
            if (const std::string reason = obstacle(type, op, platform); reason.empty()) {
                plan.arithmetics.push_back({type, op});
            } else {
                skipped_by_reason[reason].push_back(fmt::format("{} {}", name_of(type), name_of(op)));
            }
        }
    }
    for (const auto& [reason, skipped] : skipped_by_reason) {
        if (plan.arithmetics.empty()) {
            plan.findings.push_back(
                {Verdict::error, -1, "",
                 fmt::format("cannot run {}: {}. Choose another with -d.", list_of(skipped), reason)});
        } else {
            plan.notes.push_back(fmt::format("skipped {}: {}.", list_of(skipped), reason));
        }
    }
}

std::vector<int> choose_roots(int root, const Collective& collective, int ranks) {
    if (root >= ranks) {
        throw UsageError(fmt::format("root {} is out of range: the job has {}. Use 0 to {}, or all.", root,
                                     count_of(ranks, "rank"), ranks - 1));
    }
    if (collective.root == Root::none) return {-1};
    if (root != SweepOptions::every_root) return {root};
    std::vector<int> roots(ranks);
    std::iota(roots.begin(), roots.end(), 0);
    return roots;
}

}  // namespace

Call Plan::call(const Point& point, bool is_in_place) const {
    const auto [type, op] = point.arithmetic;
    return {collective, ranks, type, op, point.root, count_for(*collective, ranks, type, point.bytes), is_in_place};
}

BufferBytes Plan::buffers_for(std::uint64_t bytes) const {
    // One-byte elements lose the least to rounding, and out of place needs the most.
    return buffer_bytes(call({{DataType::uint8, ReduceOp::none}, 0, bytes}, in_place.front()));
}

Plan plan_sweep(const SweepOptions& options, const Collective& collective, const Platform& platform) {
    if (collective.needs_power_of_two && !std::has_single_bit(static_cast<unsigned>(platform.ranks))) {
        throw UsageError(
            fmt::format("{} needs a power of two of ranks, and the job has {}.", collective.name, platform.ranks));
    }
    Plan plan{.collective = &collective, .ranks = platform.ranks};
    plan.roots = choose_roots(options.root, collective, platform.ranks);
    plan.range = plan_sizes(options.sizes, platform.uses_nccl ? GiB : 64 * MiB);
    if (options.placement != Placement::in) plan.in_place.push_back(false);
    if (options.placement != Placement::out) plan.in_place.push_back(true);
    if (collective.stages_in_place && plan.in_place.back()) {
        plan.notes.push_back(
            fmt::format("in place, {} first copies its input aside, and the time includes that.", collective.name));
    }
    choose_arithmetics(options, platform, plan);
    return plan;
}

}  // namespace rollcall
