#pragma once

#include "login/launch/command_builder.hpp"

// From a job and what its hosts showed, to the commands that run it. Nothing here touches a host.

namespace rollcall {

struct JobPlan {
    LauncherKind launcher = LauncherKind::local;
    std::vector<Argv> commands;
    Environment variables;  ///< to send to each command
    int processes = 0;
    std::vector<Finding> findings;  ///< why it is not to start: a fault, or a skip that was asked for
    std::vector<std::string> notes;

    VariableChannel channel() const {
        return launcher == LauncherKind::mpirun ? VariableChannel::mpirun_environment : VariableChannel::standard_input;
    }
};

/// What a plan is made for. Without a folder, the commands stand alone.
struct PlanContext {
    const CommandBuilder& builder;
    const Survey& survey;
    Forwarding forwarding;
    std::string folder;
    std::string token;  ///< that keeps others out of its rendezvous; empty for none
};

/// The test gets `job.flags` as they are, less the secrets in tags. Throws UsageError.
JobPlan plan_test(const PlanContext& context, const TestJob& job);

struct ReachableHosts {
    Cluster cluster;
    std::vector<Finding> unreachable;
};

/// A search for a fault goes on without the hosts that failed the survey, if any other is left. No other test does.
ReachableHosts reachable_hosts(const std::string& test, const Cluster& cluster, const Survey& survey);

/// Throws UsageError.
JobPlan plan_command(const PlanContext& context, const CommandJob& job);

/// For a shell: its commands, or in comments why it has none.
std::string plan_as_text(const JobPlan& plan);

/// `0,1,4-5`. Throws UsageError.
std::vector<int> parse_gpu_list(std::string_view text);

}  // namespace rollcall
