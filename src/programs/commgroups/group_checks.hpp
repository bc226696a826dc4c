#pragma once

#include <optional>

#include "layout/parallel_layout.hpp"

// Checks that each rank's communicators have the right members, and that it has the right number of them.

namespace rollcall::commgroups {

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

/// How many communicators one rank created, and when they connected.
struct CommunicatorCount {
    int created = 0;
    bool is_from_log = false;  ///< counted in NCCL's log, and not in the membership check
    bool connected_eagerly = false;

    static void fields(auto& self, auto&& visit) {
        visit("created", self.created);
        visit("is_from_log", self.is_from_log);
        visit("connected_eagerly", self.connected_eagerly);
    }
};

struct CountOutcome {
    std::vector<std::pair<std::string, std::string>> facts;  ///< `connect`, if it is known, `count` and `counted_from`
    std::vector<Finding> findings;
};

/// ERROR for ranks that did not create `expected` communicators, or that connected eagerly although `must_be_lazy`.
CountOutcome judge_counts(const std::vector<CommunicatorCount>& per_rank, const std::vector<Rank>& ranks,
                          std::optional<int> expected, bool must_be_lazy);

}  // namespace rollcall::commgroups
