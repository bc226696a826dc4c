#include "workload/call_kind.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <utility>

#include "collectives/layout.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "workload/limits.hpp"
#include "workload/send.hpp"

namespace rollcall::workload {
namespace {

std::uint64_t divided_up(std::uint64_t dividend, std::uint64_t divisor) {
    return dividend / divisor + (dividend % divisor == 0 ? 0 : 1);
}

/// A count that planning makes up is a multiple of 16 bytes, because NCCL is slower on parts that are not aligned.
std::uint64_t aligned_count(std::uint64_t count, DataType type) {
    const std::uint64_t unit = 16 / bytes_of(type);
    return divided_up(count, unit) * unit;
}

std::uint64_t shrunk_count(std::uint64_t count, DataType type, std::uint64_t shrink) {
    return std::min(count, aligned_count(divided_up(count, shrink), type));
}

/// The elements that every member sends to each receiver.
std::vector<std::uint64_t> weighted_counts(const WorkloadCall& call, int members) {
    const auto weight_of = [&](int member) {
        return call.weights.empty() ? 1.0 : call.weights[member % call.weights.size()];
    };
    double total = 0;
    for (int member = 0; member < members; ++member) total += weight_of(member);
    if (total <= 0)
        throw UsageError(fmt::format("the weights of all {} members of the group are 0. Raise one.", members));
    std::vector<std::uint64_t> counts(members);
    for (int member = 0; member < members; ++member) {
        if (weight_of(member) == 0) continue;
        const double share = std::round(static_cast<double>(call.count) * (weight_of(member) / total));
        counts[member] = aligned_count(static_cast<std::uint64_t>(std::max(share, 1.0)), call.type);
    }
    return counts;
}

Traffic alltoallv_traffic(const WorkloadCall& call, int members, std::uint64_t shrink) {
    if (members > max_alltoallv_members) {
        throw UsageError(fmt::format("an alltoallv may have up to {} members, and this group has {}. Use alltoall.",
                                     max_alltoallv_members, members));
    }
    if (!call.counts.empty() && std::ssize(call.counts) != members) {
        throw UsageError(
            fmt::format("counts has {}, but the group has {} members. Give a row and a column for each "
                        "member, or use count and weights, which fit any group.",
                        count_of(call.counts.size(), "row"), members));
    }
    const TrafficMatrix counts =
        call.counts.empty() ? TrafficMatrix(members, weighted_counts(call, members)) : call.counts;
    Traffic traffic{.matrix = counts};
    for (int from = 0; from < members; ++from) {
        for (int to = 0; to < members; ++to) {
            const std::uint64_t count = call.is_reversed ? counts[to].at(from) : counts[from].at(to);
            traffic.matrix[from].at(to) = shrunk_count(count, call.type, shrink) * bytes_of(call.type);
        }
    }
    return traffic;
}

std::string kind_name(const WorkloadCall& call, const Collective& collective) {
    if (call.call == WorkloadCall::send) {
        return call.route.from ? fmt::format("send {} to {}", *call.route.from, receiver_text(call.route))
                               : "send " + receiver_text(call.route);
    }
    if (call.is_reversed) return call.call + " reversed";
    if (collective.root == Root::none || call.root <= 0) return call.call;
    return fmt::format("{} {} {}", call.call, collective.root == Root::sends ? "from" : "to", call.root);
}

void check_group_size(const Call& call) {
    if (call.root >= call.ranks) {
        throw UsageError(
            fmt::format("root {} is outside the group, which has {} members. Give one from 0 to {}. A "
                        "root is numbered within its group, not in the job.",
                        call.root, call.ranks, call.ranks - 1));
    }
    if (call.collective->needs_power_of_two && !std::has_single_bit(static_cast<unsigned>(call.ranks))) {
        throw UsageError(fmt::format("{} needs a power of two of members, and the group has {}. Use allgather.",
                                     call.collective->name, call.ranks));
    }
}

}  // namespace

SizedKind size_call(const WorkloadCall& call, const std::vector<int>& group_sizes, std::uint64_t shrink) {
    SizedKind sized;
    CallKind& kind = sized.kind;
    if (call.call == WorkloadCall::send) kind.send = send_along(call.route);
    const Collective& collective = kind.send ? *kind.send : collective_named(call.call);
    kind.name = kind_name(call, collective);
    const ReduceOp op = call.op == ReduceOp::none ? ReduceOp::sum : call.op;
    for (const int members : group_sizes) {
        Call made{.collective = &collective,
                  .ranks = members,
                  .type = call.type,
                  .op = collective.reduces ? op : ReduceOp::none,
                  .root = collective.root == Root::none ? -1 : std::max(call.root, 0),
                  .count = call.count,
                  .in_place = false};
        check_group_size(made);
        if (kind.send) check_route(call.route, members);
        if (collective.routine == Routine::alltoallv) {
            kind.traffic.push_back(std::make_shared<const Traffic>(alltoallv_traffic(call, members, shrink)));
            made.traffic = kind.traffic.back().get();
            made.count = divided_up(collective.input(made), members);
        } else {
            if (collective.input != one_chunk || collective.output != one_chunk) {
                const bool fits = call.count % members == 0;
                made.count = fits ? call.count / members : aligned_count(divided_up(call.count, members), call.type);
                sized.is_rounded = sized.is_rounded || !fits;
            }
            made.count = shrunk_count(made.count, call.type, shrink);
        }
        kind.bytes = std::max(kind.bytes, bytes_of(made));
        kind.calls.push_back(made);
    }
    return sized;
}

bool CallKind::includes(int group) const { return std::ranges::binary_search(groups, group); }

const Call& CallKind::call_for(int members) const {
    return calls.at(std::ranges::find(calls, members, &Call::ranks) - calls.begin());
}

}  // namespace rollcall::workload
