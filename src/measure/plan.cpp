#include "measure/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <utility>

#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

template <class T>
std::vector<T> one_or_all(const std::optional<T>& one, std::span<const T> all) {
    return one ? std::vector<T>{*one} : std::vector<T>(all.begin(), all.end());
}

std::vector<int> group_sizes_of(const Platform& platform) {
    std::vector<int> sizes;
    for (const Group& group : platform.groups) {
        const int size = static_cast<int>(group.ranks.size());
        if (std::ranges::count(sizes, size) == 0) sizes.push_back(size);
    }
    return sizes.empty() ? std::vector{platform.ranks} : sizes;
}

std::string_view scope_name(const Platform& platform) { return platform.groups.size() > 1 ? "a group" : "the job"; }

/// Why some group cannot run that op on that type; empty when all can.
std::string why_unsupported(DataType type, ReduceOp op, const Platform& platform, const std::vector<int>& group_sizes) {
    const bool scales = op == ReduceOp::avg || op == ReduceOp::mulsum;
    for (const int ranks : group_sizes) {
        if (platform.uses_nccl && ranks == 1 && is_fp8(type) && scales) return "NCCL cannot scale fp8 on one rank";
        if (op == ReduceOp::avg && kernels::average_is_always_zero(type, ranks)) {
            return fmt::format("in this type an average over {} ranks is always zero, so it cannot be verified", ranks);
        }
    }
    return "";
}

void choose_types_and_ops(const SweepOptions& options, const Platform& platform, Plan& plan) {
    const auto ops =
        plan.collective->reduces ? one_or_all<ReduceOp>(options.op, all_reduce_ops) : std::vector{ReduceOp::none};
    std::map<std::string, std::vector<std::string>> skipped_by_reason;
    for (const DataType type : one_or_all<DataType>(options.type, all_data_types)) {
        if (is_fp8(type) && !platform.lacks_fp8.empty()) {
            skipped_by_reason[platform.lacks_fp8].emplace_back(name_of(type));
            continue;
        }
        for (const ReduceOp op : ops) {
            if (const std::string reason = why_unsupported(type, op, platform, plan.group_sizes); reason.empty()) {
                plan.types_and_ops.push_back({type, op});
            } else {
                skipped_by_reason[reason].push_back(fmt::format("{} {}", name_of(type), name_of(op)));
            }
        }
    }
    for (const auto& [reason, skipped] : skipped_by_reason) {
        if (plan.types_and_ops.empty()) {
            plan.findings.push_back(
                {Verdict::error, -1, "",
                 fmt::format("cannot run {}: {}. Choose another data type with -d.", list_of(skipped), reason)});
        } else {
            plan.notes.push_back(fmt::format("skipped {}: {}.", list_of(skipped), reason));
        }
    }
}

std::vector<int> choose_roots(int root, bool ignores_needless_root, const Plan& plan, const Platform& platform) {
    const auto [fewest, most] = std::ranges::minmax(plan.group_sizes);
    if (plan.collective->root == Root::none && ignores_needless_root) return {-1};
    if (root >= fewest) {
        throw UsageError(fmt::format("root {} is out of range: {} has {}. Give -r a root from 0 to {}, or all.", root,
                                     scope_name(platform), count_of(fewest, "rank"), fewest - 1));
    }
    if (plan.collective->root == Root::none) return {-1};
    if (root != SweepOptions::every_root) return {root};
    std::vector<int> roots(most);
    std::iota(roots.begin(), roots.end(), 0);
    return roots;
}

/// With a traffic matrix there is only one size: the most that any rank sends or receives.
void take_size_from_matrix(const SizeOptions& asked, const Platform& platform, Plan& plan) {
    const int ranks = std::ranges::max(plan.group_sizes);
    const std::size_t rows = plan.traffic->matrix.size();
    if (std::cmp_less(rows, ranks)) {
        throw UsageError(
            fmt::format("the traffic matrix has {}, and {} has {} ranks. Give it a row and a column for each rank.",
                        count_of(rows, "row"), scope_name(platform), ranks));
    }
    if (std::cmp_greater(rows, ranks)) {
        plan.notes.push_back(fmt::format(
            "the traffic matrix has {} rows, which is more than there are ranks. Only the first {} are used.", rows,
            ranks));
    }
    if (asked.min_bytes && asked.max_bytes && asked.min_bytes != asked.max_bytes) {
        throw UsageError("a traffic matrix sets the size, so it cannot be swept. Give -b and -e the same value.");
    }
    const std::uint64_t bytes = bytes_of(plan.call({{DataType::uint8, ReduceOp::none}, -1, 0}, false, ranks));
    if (bytes > asked.max_bytes.value_or(bytes)) {
        throw UsageError(fmt::format("the traffic matrix needs buffers of {} bytes, and -e is {}. Raise -b and -e.",
                                     bytes, *asked.max_bytes));
    }
    plan.range = plan_sizes({bytes, bytes, std::nullopt, 1}, bytes);
}

void choose_placements(const SweepOptions& options, Plan& plan) {
    if (options.placement != Placement::in) plan.in_place.push_back(false);
    if (options.placement != Placement::out) plan.in_place.push_back(true);
    if (!plan.collective->stages_in_place || !plan.in_place.back()) return;
    plan.notes.push_back(
        fmt::format("{} cannot run in place directly, so its input is first copied to another buffer. The in-place "
                    "time {} that copy.",
                    plan.collective->name, plan.times_staging ? "includes" : "does not include"));
}

}  // namespace

Call Plan::call(const Point& point, bool is_in_place, int ranks) const {
    const auto [type, op] = point.type_and_op;
    const std::uint64_t count = traffic->matrix.empty() ? count_for(*collective, ranks, type, point.bytes) : 0;
    return {collective, ranks, type, op, point.root < 0 ? -1 : point.root % ranks, count, is_in_place, traffic.get()};
}

BufferBytes Plan::buffers_for(std::uint64_t bytes) const {
    const std::uint64_t misalignment_bytes = method.misalignment * bytes_of(DataType::float64);
    BufferBytes most{};
    for (const int ranks : group_sizes) {
        // The largest buffers are those of one-byte elements, which are rounded down the least, and of out of place.
        const BufferBytes used =
            buffer_bytes(call({{DataType::uint8, ReduceOp::none}, 0, bytes}, in_place.front(), ranks));
        most = {std::max(most[0], used[0] + misalignment_bytes), std::max(most[1], used[1] + misalignment_bytes)};
    }
    return most;
}

Plan plan_sweep(const SweepOptions& options, const Collective& collective, const Platform& platform) {
    Plan plan{.collective = &collective,
              .group_sizes = group_sizes_of(platform),
              .method = options.method,
              .traffic = std::make_shared<Traffic>(options.traffic),
              .times_staging = !options.like_nccl_tests || options.method.checks_every,
              .lowers_maximum = options.like_nccl_tests};
    for (const int ranks : plan.group_sizes) {
        if (!collective.needs_power_of_two || std::has_single_bit(static_cast<unsigned>(ranks))) continue;
        throw UsageError(fmt::format(
            "{} needs a number of ranks that is a power of two, but {} has {}. Run it on 2, 4, 8, 16... ranks.",
            collective.name, scope_name(platform), ranks));
    }
    plan.roots = choose_roots(options.root, options.like_nccl_tests, plan, platform);
    plan.range = plan_sizes(options.sizes, platform.uses_nccl ? GiB : 64 * MiB);
    if (!options.traffic.matrix.empty()) take_size_from_matrix(options.sizes, platform, plan);
    choose_placements(options, plan);
    choose_types_and_ops(options, platform, plan);
    return plan;
}

}  // namespace rollcall
