#pragma once

#include <optional>

#include "programs/commgroups/parallel_layout.hpp"

// Whether each rank's communicators hold whom they should, and are as many as they should be.

namespace rollcall::diagnose {

/// What a rank says through a communicator: its number, sealed, so that a damaged word is not taken for another rank.
std::uint64_t tag_of(int rank, std::uint64_t seed);

/// What was wrong with those whom a rank heard through its communicator. Each rank words its own, since all ranks'
/// lists would grow with the square of the job.
struct MembershipError {
    int rank = 0;
    std::uint64_t digest = 0;  ///< the same for all who heard the same
    std::string fault;         ///< `lacks rank 5 on node02`; empty when a badge was damaged

    bool is_corrupt() const { return fault.empty(); }

    static void fields(auto& self, auto&& visit) {
        visit("rank", self.rank);
        visit("digest", self.digest);
        visit("fault", self.fault);
    }
};

/// The ranks of `rank`'s group, in order.
std::vector<int> members_of(int rank, const Partition& partition);

/// Nothing when the badges are those of the rank's fellows.
std::optional<MembershipError> check_members(int rank, const Partition& partition,
                                             const std::vector<std::uint64_t>& tags, std::uint64_t seed);

/// CORRUPT for a garbled badge, and ERROR for wrong members.
std::vector<Finding> judge_members(const Partition& partition, const std::vector<MembershipError>& errors);

/// What became of one rank's communicators.
struct CommunicatorCount {
    int created = 0;
    bool is_from_log = false;  ///< NCCL's; otherwise the count is of those that answered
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

/// `per_rank` is by rank. ERROR for those that created another number than `expected`, or that could not be lazy.
CountOutcome judge_counts(const std::vector<CommunicatorCount>& per_rank, const std::vector<Rank>& ranks,
                          std::optional<int> expected, bool must_be_lazy);

}  // namespace rollcall::diagnose
