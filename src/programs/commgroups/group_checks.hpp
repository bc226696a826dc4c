#pragma once

#include <optional>

#include "layout/parallel_layout.hpp"

// Checks that each rank has the right number of communicators.

namespace rollcall::commgroups {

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
