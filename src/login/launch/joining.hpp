#pragma once

#include <optional>

#include "login/agent/agent.hpp"
#include "login/hosts/cluster.hpp"
#include "login/launch/test_names.hpp"

// One node's part in a job that is started by hand on each node.

namespace rollcall {

struct JoinRequest {
    std::optional<int> ranks;
    std::optional<int> ranks_per_node;
    std::optional<int> node;
    std::string rendezvous;
    NodeRange range;
    std::vector<int> gpus;  ///< indices among the node's visible GPUs; empty for the first ones
};

struct JoinedNode {
    std::string skip_reason;  ///< empty when it takes part
    int node = 0;             ///< counted from the start of the range
    int nodes = 1;
    int ranks_per_node = 1;
    std::string rendezvous;  ///< empty for a node that is alone
    std::vector<int> gpus;

    int ranks() const { return nodes * ranks_per_node; }
    bool operator==(const JoinedNode&) const = default;
};

/// Throws UsageError when the numbers do not fit together, whichever node asks.
JoinedNode place_node(const JoinRequest& request, const Environment& environment);

/// Configures one process for each of this node's ranks. `command` is the test's program and the user's flags for it.
AgentConfig joined_agent_config(const JoinedNode& node, const KnownTest& test, Argv command, Forwarding variables);

/// The models of the GPUs that the node would use, among those that it shows.
Argv models_in_use(const JoinedNode& node, const Argv& shown);

/// Maps the exit code of the node's first failed process to the exit code of a verdict.
int joined_exit_code(int first_code);

}  // namespace rollcall
