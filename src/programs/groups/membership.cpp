#include "programs/groups/membership.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "core/diagnosis.hpp"
#include "core/text.hpp"

namespace rollcall::commgroups {
namespace {

constexpr std::size_t max_member_findings = 16;
constexpr int checksum_shift = 32;

std::vector<int> ranks_only_in(const std::vector<int>& some, const std::vector<int>& others) {
    std::set<int> rest(some.begin(), some.end());
    for (const int other : others) rest.erase(other);
    return {rest.begin(), rest.end()};
}

std::string fault_in(const std::vector<int>& received, const std::vector<int>& members,
                     const std::vector<Rank>& ranks) {
    std::vector<std::string> faults;
    if (const auto unexpected = ranks_only_in(received, members); !unexpected.empty())
        faults.push_back("includes " + ranks_on_hosts(unexpected, ranks));
    if (const auto missing = ranks_only_in(members, received); !missing.empty())
        faults.push_back("lacks " + ranks_on_hosts(missing, ranks));
    if (!faults.empty()) return list_of(faults);
    return fmt::format("has them out of order, starting at member {}",
                       std::ranges::mismatch(received, members).in1 - received.begin());
}

/// `reporters` belong to one group, and all received the same members.
Finding member_finding(const Partition& partition, const std::vector<int>& reporters,
                       const MembershipError& membership) {
    const std::string who = ranks_on_hosts(reporters, partition.ranks);
    if (membership.is_corrupt()) {
        const int rank = reporters.size() == 1 ? reporters[0] : -1;
        return {.kind = Verdict::corrupt,
                .rank = rank,
                .host = rank < 0 ? "" : partition.ranks[rank].host,
                .text = fmt::format(
                    "{} received wrong data in communicator {}. Run fabric_test on the same hosts to find the "
                    "source. This happened in the allgather that verifies the members.",
                    who, partition.name),
                .diagnosis = unknown_cause("wrong data in a collective", "run fabric_test")};
    }
    // No rank is blamed: the library may have failed on the unexpected member or on the ranks that report it.
    return {Verdict::error, -1, "",
            fmt::format("communicator {} of {} has the wrong members, so it was not timed. Try another version "
                        "of NCCL or MPI, or --create ids on GPUs. Do not drain these hosts: the library chooses the "
                        "members. The communicator should be {}, but {}.",
                        partition.name, who, numbered_ranks(members_of(reporters[0], partition)), membership.fault)};
}

}  // namespace

std::vector<std::string> hosts_holding(const std::vector<int>& numbers, const std::vector<Rank>& ranks) {
    std::set<std::string> hosts;
    for (const int number : numbers) hosts.insert(ranks[number].host);
    return {hosts.begin(), hosts.end()};
}

std::string numbered_ranks(const std::vector<int>& numbers) {
    return fmt::format("{} {}", numbers.size() == 1 ? "rank" : "ranks", fold_ranges(numbers));
}

std::string ranks_on_hosts(const std::vector<int>& numbers, const std::vector<Rank>& ranks) {
    return fmt::format("{} on {}", numbered_ranks(numbers), list_of(hosts_holding(numbers, ranks)));
}

std::uint64_t tag_of(int rank, std::uint64_t seed) {
    // The generator's seed must not be 0, and must differ for each rank.
    std::minstd_rand checksum((seed % std::minstd_rand::max() + rank) % std::minstd_rand::max() + 1);
    checksum.discard(2);
    return std::uint64_t{checksum()} << checksum_shift | static_cast<std::uint32_t>(rank);
}

std::vector<int> members_of(int rank, const Partition& partition) {
    std::vector<int> members;
    for (const Rank& other : partition.ranks) {
        if (other.group == partition.ranks[rank].group) members.push_back(other.rank);
    }
    return members;
}

std::optional<MembershipError> check_members(int rank, const Partition& partition,
                                             const std::vector<std::uint64_t>& tags, std::uint64_t seed) {
    constexpr int corrupt_tag = -1;
    std::vector<int> received;
    for (const std::uint64_t tag : tags) {
        const auto number = static_cast<std::int32_t>(tag);
        const bool is_valid = number >= 0 && number < std::ssize(partition.ranks) && tag == tag_of(number, seed);
        received.push_back(is_valid ? number : corrupt_tag);
    }
    const std::vector<int> members = members_of(rank, partition);
    if (received == members) return std::nullopt;
    return MembershipError{
        rank, std::hash<std::string>{}(fmt::format("{}", fmt::join(received, ","))),
        std::ranges::count(received, corrupt_tag) > 0 ? "" : fault_in(received, members, partition.ranks)};
}

std::vector<Finding> judge_members(const Partition& partition, const std::vector<MembershipError>& errors) {
    struct Reporters {
        const MembershipError* membership = nullptr;
        std::vector<int> ranks;
    };
    // Writing a finding takes a pass over all ranks, so only the reported ones are written. Corrupt tags sort first.
    std::map<std::tuple<bool, int, std::uint64_t>, Reporters> reporters_of;
    for (const MembershipError& membership : errors) {
        Reporters& alike =
            reporters_of[{!membership.is_corrupt(), partition.ranks[membership.rank].group, membership.digest}];
        alike.membership = &membership;
        alike.ranks.push_back(membership.rank);
    }
    std::vector<Finding> findings;
    for (const auto& [key, alike] : reporters_of) {
        if (findings.size() < max_member_findings)
            findings.push_back(member_finding(partition, alike.ranks, *alike.membership));
    }
    if (findings.size() == reporters_of.size()) return findings;
    const std::string rest = count_of(reporters_of.size() - findings.size(), "more communicator");
    findings.push_back(
        {Verdict::error, -1, "", fmt::format("{} of {} failed the membership check too.", rest, partition.name)});
    return findings;
}

}  // namespace rollcall::commgroups
