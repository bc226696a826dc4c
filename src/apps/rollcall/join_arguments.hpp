#pragma once

#include "command.hpp"
#include "login/launch/joining.hpp"

// The flags of `rollcall run` for a job that the user starts by hand on each node.

namespace rollcall {

struct JoinOptions {
    bool lists_tests = false;  ///< `-l`
    std::string test;          ///< `--test`, as it was spelt
    /// `--size`, `--loop`, `--broadcast_root` and `--csv_path`, translated to the test's own flags.
    std::vector<std::string> test_flags;

    JoinRequest request;  ///< without the range and the GPUs, which other flags give

    /// Whether the flags ask for this mode. Neither `--ranks_per_node` nor ROLLCALL_RENDEZVOUS alone does.
    bool is_asked() const { return request.ranks || request.node || !request.rendezvous.empty(); }
};

/// `-l`, `--test`, `--nranks`, `--ranks_per_node`, `--node_id`, `--rendezvous`, `--size`, `--loop`, `--broadcast_root`
/// and `--csv_path`, each also with `-` for `_`. They write to `options`.
std::vector<Argument> join_arguments(JoinOptions& options);

/// What `-l` prints.
std::string format_known_tests();

}  // namespace rollcall
