#include "programs/groups/group_communicators.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "control/exchange.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "programs/groups/membership.hpp"
#include "runner/start_allowance.hpp"

namespace rollcall {
namespace {

std::string display_name(const Partition& partition, std::span<const CommRank> comm_ranks) {
    const bool is_in_one =
        std::ranges::count(comm_ranks, comm_ranks[0].group, &CommRank::group) == std::ssize(comm_ranks);
    return is_in_one ? name_group(partition, comm_ranks[0].rank) : partition.name;
}

}  // namespace

std::string name_group(const Partition& partition, int rank) {
    const std::vector<int> members = commgroups::members_of(rank, partition);
    if (members.size() == partition.ranks.size()) return partition.name;
    constexpr std::size_t longest = 40;
    const std::string all = fold_ranges(members);
    return fmt::format(
        "{} (ranks {})", partition.name,
        all.size() > longest ? fmt::format("{},{},...,{}", members[0], members[1], members.back()) : all);
}

bool GroupCommunicators::open(const std::vector<Partition>& partitions, bool uses_fresh_ids) {
    uses_fresh_ids_ = uses_fresh_ids;
    for (const Partition& partition : partitions) {
        ProcessCommunicator* const opened = set_.open(partition.ranks, context_.options.sweep.method);
        if (opened == nullptr) return false;
        all_.push_back({partition, *opened, display_name(partition, opened->for_thread(0).comm_ranks())});
    }
    answered_.resize(context_.own_ranks.size());
    return true;
}

double GroupCommunicators::create(const GroupCommunicator& group) {
    const double extra_timeout_s = extra_start_timeouts * context_.options.timeout_s;
    context_.progress.enter("creating communicator " + group.name, extra_timeout_s);
    const Stopwatch clock;
    const GroupCommunicator& world = all_.front();
    &group == &world || uses_fresh_ids_ ? group.communicator.connect()
                                        : group.communicator.split_from(world.communicator);
    const double time_us = clock.elapsed_us();
    context_.progress.enter("collecting the results of creating communicator " + group.partition.name, extra_timeout_s);
    return time_us;
}

std::vector<Finding> GroupCommunicators::check_members(const GroupCommunicator& group) {
    context_.progress.enter("checking the members of " + group.name);
    const std::uint64_t seed = context_.options.measure.seed;
    std::vector<std::uint64_t> tags;
    tags.reserve(context_.own_ranks.size());
    for (const Rank& rank : context_.own_ranks) tags.push_back(commgroups::tag_of(rank.rank, seed));
    const auto received = group.own_ranks().allgather_values(tags);
    std::vector<commgroups::MembershipError> errors;
    for (std::size_t local = 0; local < received.size(); ++local) {
        if (!received[local].empty()) ++answered_[local];
        if (auto error =
                commgroups::check_members(context_.own_ranks[local].rank, group.partition, received[local], seed))
            errors.push_back(std::move(*error));
    }
    context_.progress.enter("collecting the members of " + group.partition.name);
    return commgroups::judge_members(group.partition, gather_joined(context_.control, errors));
}

// The world goes last, since the others may have been split from it.
void GroupCommunicators::close() {
    for (; !all_.empty(); all_.pop_back()) {
        context_.progress.enter("closing " + all_.back().name);
        all_.back().communicator.disconnect();
    }
}

}  // namespace rollcall
