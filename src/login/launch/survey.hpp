#pragma once

#include "login/launch/command_builder.hpp"

namespace rollcall {

/// The caller's variables, the profiles' and `--env`'s. Throws UsageError.
Forwarding forwarding_of(const CommandBuilder& builder);

std::chrono::milliseconds reach_timeout_of(const LaunchSettings& settings);

/// What a launcher or a program said last of its failure, on one line and with `host` left out, so that hosts with one
/// trouble share one message.
std::string last_error_line(const ChildOutcome& answer, const std::string& host);

/// From how `PROGRAM --list-gpus` ended on a host.
HostReport read_report(const CommandBuilder& builder, const HostSpec& host, const ChildOutcome& answer);

/// For a job that ran on fewer hosts than the cluster names, as when a name resolves to another's address.
Finding missing_hosts_finding(const Cluster& cluster, const Survey& survey, int hosts_run_on);

}  // namespace rollcall
