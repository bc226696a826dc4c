#pragma once

#include <optional>

#include "layout/parallel_layout.hpp"

// Checks that each rank's communicators have the right members.

namespace rollcall::commgroups {

/// The hosts of those ranks, in order.
std::vector<std::string> hosts_holding(const std::vector<int>& numbers, const std::vector<Rank>& ranks);
/// `ranks 0-3`.
std::string numbered_ranks(const std::vector<int>& numbers);
/// `ranks 0-3 on node01`.
std::string ranks_on_hosts(const std::vector<int>& numbers, const std::vector<Rank>& ranks);

/// The value that a rank sends in the membership check: its number and a checksum, so that corruption is detected.
std::uint64_t tag_of(int rank, std::uint64_t seed);

/// How the members of one rank's communicator differ from the expected ones. Each rank writes its own description,
/// because sending every rank's list of members would take space quadratic in the job's size.
struct MembershipError {
    int rank = 0;
    std::uint64_t digest = 0;  ///< equal for ranks that received the same members
    std::string fault;         ///< `lacks rank 5 on node02`; empty if a tag was corrupt

    bool is_corrupt() const { return fault.empty(); }

    static void fields(auto& self, auto&& visit) {
        visit("rank", self.rank);
        visit("digest", self.digest);
        visit("fault", self.fault);
    }
};

/// The ranks of `rank`'s group, in order.
std::vector<int> members_of(int rank, const Partition& partition);

/// Returns nothing if `tags` are those of the rank's group, in order.
std::optional<MembershipError> check_members(int rank, const Partition& partition,
                                             const std::vector<std::uint64_t>& tags, std::uint64_t seed);

/// CORRUPT for a corrupt tag, and ERROR for wrong members.
std::vector<Finding> judge_members(const Partition& partition, const std::vector<MembershipError>& errors);

}  // namespace rollcall::commgroups
