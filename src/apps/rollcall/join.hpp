#pragma once

#include "command.hpp"
#include "login/launch/job_run.hpp"
#include "login/launch/joining.hpp"

// `rollcall run` with neither ssh nor a scheduler: the same command, run on each node, joins up.

namespace rollcall {

struct JoinOptions {
    bool lists_tests = false;  ///< `-l`
    std::string test;          ///< `--test`, as it was spelt
    /// `--size`, `--loop`, `--broadcast_root` and `--csv_path`, as the test's own flags. They suit any launcher.
    std::vector<std::string> test_flags;

    JoinRequest request;  ///< without the range and the GPUs, which other arguments give

    /// Whether the flags ask for this mode. Neither `--ranks_per_node` nor ROLLCALL_RENDEZVOUS alone does.
    bool is_asked() const { return request.ranks || request.node || !request.rendezvous.empty(); }
};

/// `-l`, `--test`, `--nranks`, `--ranks_per_node`, `--node_id`, `--rendezvous`, `--size`, `--loop`, `--broadcast_root`
/// and `--csv_path`, each also with `-` for `_`. They write to `options`.
std::vector<Argument> join_arguments(JoinOptions& options);

/// What `-l` prints.
std::string format_known_tests();

/// The rest of `rollcall run`'s options.
struct JoinedRun {
    TestJob job;
    bool names_results = false;  ///< else the default file, which need not be writable
    HostOptions hosts;           ///< only the range; any other choice of hosts is refused
    LaunchSettings launch;
    bool is_dry_run = false;
};

/// Runs this node's part, and returns the exit code. Throws UsageError or Failure.
int run_joined(const JoinOptions& options, JoinedRun run);

}  // namespace rollcall
