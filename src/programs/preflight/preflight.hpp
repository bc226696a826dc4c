#pragma once

#include "programs/preflight/host_state.hpp"

namespace rollcall::preflight {

struct PreflightResult {
    /// The inventory, then every check's results. A fact has no host if all hosts have the same value.
    std::vector<Fact> facts;
    std::vector<Finding> findings;
};

/// A failed check gives an ERROR finding for its host. If a setting is wrong in the same way on all of several hosts,
/// there is one finding, with no host. With `is_strict`, a check that could not run gives an INCOMPLETE finding.
PreflightResult judge_hosts(const std::vector<HostState>& hosts, bool is_strict);

}  // namespace rollcall::preflight
