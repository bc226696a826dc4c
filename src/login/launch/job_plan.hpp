#pragma once

#include "login/launch/command_builder.hpp"

// Turns a job and the survey of its hosts into the commands that run it. Nothing here contacts a host.

namespace rollcall {

struct JobPlan {
    LauncherKind launcher = LauncherKind::local;
    std::vector<Argv> commands;
    Environment variables;  ///< to send to each command
    int processes = 0;
    std::vector<Finding> findings;  ///< why the job must not start: a fault, or a skip that was asked for
    std::vector<std::string> notes;

    VariableChannel channel() const {
        return launcher == LauncherKind::mpirun ? VariableChannel::mpirun_environment : VariableChannel::standard_input;
    }
};

/// The inputs of a plan. Without a folder, the commands can be run by hand, as those of a dry run.
struct PlanContext {
    const CommandBuilder& builder;
    const Survey& survey;
    Forwarding forwarding;
    std::string folder;
    std::string token;  ///< keeps other jobs out of the rendezvous; may be empty
};

/// The test gets `job.flags` as they are, except that secrets in tags are redacted. Throws UsageError.
JobPlan plan_test(const PlanContext& context, const TestJob& job);

struct ReachableHosts {
    Cluster cluster;
    std::vector<Finding> unreachable;
};

/// The fabric search continues without the hosts that failed the survey, if any other is left. No other test does.
ReachableHosts reachable_hosts(const std::string& test, const Cluster& cluster, const Survey& survey);

/// Throws UsageError.
JobPlan plan_command(const PlanContext& context, const CommandJob& job);

/// The plan's commands as shell lines, or comments that say why it has none.
std::string plan_as_text(const JobPlan& plan);

/// `0,1,4-5`. Throws UsageError.
std::vector<int> parse_gpu_list(std::string_view text);

}  // namespace rollcall
