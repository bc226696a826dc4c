#pragma once

#include <map>

#include "login/launch/command_builder.hpp"

namespace rollcall {

/// The variables to forward: the caller's, then those of the profiles, then those of `--env`. Throws UsageError.
Forwarding forwarding_of(const CommandBuilder& builder);

/// `run_children`, within the reach timeout and the wall limit.
void ask_hosts(const std::vector<Argv>& commands, const LaunchSettings& settings,
               const std::function<void(std::size_t, const ChildOutcome&)>& take,
               const std::string& input = "/dev/null");

/// The last error line of a launcher or program. The host's name is replaced by `HOST`, so that hosts with the same
/// problem share one message.
std::string last_error_line(const ChildOutcome& answer, const std::string& host);

using HostsByProblem = std::map<std::string, std::vector<std::string>>;

/// One ERROR for each problem, which begins with the hosts that have it.
std::vector<Finding> findings_for(const HostsByProblem& problems, const Diagnosis& diagnosis);

/// Reads a host's answer to `PROGRAM --list-gpus`.
HostReport read_report(const CommandBuilder& builder, const HostSpec& host, const ChildOutcome& answer);

/// For a job that ran on fewer hosts than the cluster names, as when a name resolves to another's address.
Finding missing_hosts_finding(const Cluster& cluster, const Survey& survey, int hosts_run_on);

}  // namespace rollcall
