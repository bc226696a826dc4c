#pragma once

#include "programs/preflight/host_state.hpp"

namespace rollcall::preflight {

struct PreflightResult {
    std::vector<Fact> facts;  ///< the inventory, then every check's remarks; with no host where all hosts agree
    std::vector<Finding> findings;
};

/// A failed check is an ERROR for its host, or for none if every host of several fails in the same way. `is_strict`
/// makes what could not be checked INCOMPLETE.
PreflightResult judge_hosts(const std::vector<HostState>& hosts, bool is_strict);

}  // namespace rollcall::preflight
