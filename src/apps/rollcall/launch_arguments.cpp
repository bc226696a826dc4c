#include "launch_arguments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "core/duration.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "login/launch/command_builder.hpp"

namespace rollcall {
namespace {

LauncherKind launcher_named(const std::string& text) {
    for (const LauncherKind launcher :
         {LauncherKind::automatic, LauncherKind::srun, LauncherKind::mpirun, LauncherKind::ssh, LauncherKind::local}) {
        if (name_of(launcher) == to_lower(text)) return launcher;
    }
    throw UsageError(fmt::format("'{}' is not auto, srun, mpirun, ssh or local.", text));
}

std::string folder_on_hosts(const std::string& text) {
    if (!text.starts_with('/')) throw UsageError(fmt::format("'{}' is not a full path, which begins with /.", text));
    return text;
}

void add_variable(Environment& variables, const std::string& text) {
    const std::size_t equals = text.find('=');
    const std::string name = text.substr(0, equals);
    const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    if (name.empty() || !std::ranges::all_of(name, is_letter)) {
        throw UsageError(fmt::format("'{}' is not NAME or NAME=VALUE.", text));
    }
    const Environment here = current_environment();
    if (equals == std::string::npos && !here.contains(name)) {
        throw UsageError(fmt::format("{0} is not set here. Set it, or give {0}=VALUE.", name));
    }
    variables[name] = equals == std::string::npos ? value_of(here, name) : text.substr(equals + 1);
}

Argument repeatable(Argument argument) {
    argument.may_repeat = true;
    return argument;
}

}  // namespace

std::vector<Argument> launch_arguments(LaunchSettings& settings) {
    using Text = const std::string&;
    return {{"--launcher", "auto|srun|mpirun|ssh|local", "What starts the processes (default: auto)",
             [&settings](Text text) { settings.launcher = launcher_named(text); }},
            repeatable({"--launcher-arg", "WORD", "An extra argument for the launcher, as in --launcher-arg=--mpi=pmi2",
                        [&settings](Text text) { settings.launcher_arguments.push_back(text); }}),
            repeatable({"-x,--env", "NAME[=VALUE]", "Also set this environment variable on the hosts",
                        [&settings](Text text) { add_variable(settings.variables, text); }}),
            repeatable({"--env-profile", "FILE", "Set the variables in this file on the hosts",
                        [&settings](Text text) { settings.forwarding.profiles.push_back(text); }}),
            repeatable({"--unset", "GLOB", "Unset the inherited variables that match, such as 'NCCL_IB_*'",
                        [&settings](Text text) { settings.forwarding.unset.push_back(checked_variable_glob(text)); }}),
            repeatable({"--skip-on-gpu", "MODELS", "End as SKIPPED on these GPU models, such as A100",
                        [&settings](Text text) { add_gpu_models(settings.gpu_filter.skip_on, text); }}),
            repeatable({"--only-on-gpu", "MODELS", "End as SKIPPED on all GPU models but these",
                        [&settings](Text text) { add_gpu_models(settings.gpu_filter.only_on, text); }}),
            {"--log-dir", "DIR", "Keep each rank's output and NCCL log in a new folder inside DIR",
             [&settings](Text text) {
                 if (text.empty()) throw UsageError("the name is empty.");
                 settings.log_folder = text;
             }},
            {"--bin-dir", "DIR", "Where the hosts have Rollcall's programs (default: the same folder as on this host)",
             [&settings](Text text) { settings.program_folder = folder_on_hosts(text); }},
            {"--scratch-dir", "DIR", "Where the hosts keep files until they are fetched (default: /tmp)",
             [&settings](Text text) { settings.scratch_folder = folder_on_hosts(text); }},
            {"--master-addr", "HOST", "The first host's address for the other hosts (default: its name)",
             [&settings](Text text) { settings.master_address = checked_host_name(text); }},
            {"--reach-timeout", "TIME", "How long a host may take to answer (default: 30s)",
             [&settings](Text text) { settings.reach_timeout_s = std::min(parse_duration_s(text), 86400.0); }}};
}

}  // namespace rollcall
