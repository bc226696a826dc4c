#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"
#include "login/agent/agent.hpp"

namespace rollcall {
namespace {

/// mpirun acts on these words even among its program's arguments, and Open MPI 5 rewrites some of them.
std::string escape_for_mpirun(const std::string& word) {
    constexpr std::string_view endings[] = {"mca",      "-am",     "-tune",    "-app",    "-personality",    "-map-by",
                                            "-rank-by", "-rankby", "-bind-to", "-bindto", "-runtime-options"};
    const bool is_a_flag = word.starts_with('-') &&
                           std::ranges::any_of(endings, [&](std::string_view end) { return word.ends_with(end); });
    return word.empty() || word == ":" || word.starts_with('%') || is_a_flag ? "%" + word : word;
}

Argv comma_separated(const std::string& list) {
    Argv argv;
    std::istringstream stream(list);
    for (std::string word; std::getline(stream, word, ',');) argv.push_back(word);
    return argv;
}

/// A scheduler may have given this job only some of the host's GPUs, and the others are not ours to choose.
void choose_gpus(const std::vector<int>& gpus, Environment& environment) {
    const bool is_limited = environment.contains(gpu_vendor.visible_devices);
    const Argv given = comma_separated(value_of(environment, gpu_vendor.visible_devices));
    Argv chosen;
    for (const int gpu : gpus) {
        if (is_limited && gpu >= std::ssize(given)) {
            throw Failure(fmt::format("GPU {} was asked for, but {} holds {}, counted from 0.", gpu,
                                      gpu_vendor.visible_devices, count_of(given.size(), "GPU")));
        }
        chosen.push_back(is_limited ? given[gpu] : std::to_string(gpu));
    }
    environment[gpu_vendor.visible_devices] = fmt::format("{}", fmt::join(chosen, ","));
    // Otherwise the test would report the other GPUs as missing.
    if (environment.contains("SLURM_GPUS_ON_NODE")) environment["SLURM_GPUS_ON_NODE"] = std::to_string(gpus.size());
}

}  // namespace

Argv agent_argv(const AgentConfig& config) {
    Argv argv{"agent", "start"};
    const auto add = [&](std::string_view flag, const auto& value) {
        argv.push_back(fmt::format("--{}={}", flag, value));
    };
    if (!config.folder.empty()) add("folder", config.folder);
    if (!config.directory.empty()) add("directory", config.directory);
    for (const std::string& glob : config.variables.unset) add("unset", glob);
    if (!config.variables.set.empty()) {
        add(config.channel == VariableChannel::standard_input ? "stdin-variables" : "mpirun-variables",
            config.variables.set.size());
    }
    for (const auto& [name, value] : config.launch_variables) add("set", fmt::format("{}={}", name, value));
    if (!config.gpus.empty()) add("gpus", fmt::format("{}", fmt::join(config.gpus, ",")));
    if (config.processes > 0) add("processes", config.processes);
    if (config.first_process > 0) add("first", config.first_process);
    if (!config.hosts.empty()) add("hosts", config.hosts);
    if (config.keeps_logs) argv.emplace_back("--logs");
    if (config.is_user_command) argv.emplace_back("--name-failure");
    if (config.survives_lost_processes) argv.emplace_back("--outlive-losses");
    argv.emplace_back("--");
    for (const std::string& word : config.command) argv.push_back(escape_for_mpirun(word));
    return argv;
}

std::string unescape_from_mpirun(const std::string& word) { return word.substr(word.starts_with('%') ? 1 : 0); }

Environment agent_environment(const AgentConfig& config, const Environment& inherited, int local) {
    Environment environment = apply_forwarding(config.variables, inherited);
    for (const auto& [name, value] : config.launch_variables) environment[name] = value;
    if (!config.gpus.empty()) choose_gpus(config.gpus, environment);
    if (config.processes > 0) {
        environment["RANK"] = std::to_string(config.first_process + local);
        environment["LOCAL_RANK"] = std::to_string(local);
        environment["LOCAL_WORLD_SIZE"] = std::to_string(config.processes);
    }
    if (!config.hosts.empty()) {
        // srun numbers its tasks in Slurm's order of the nodes, which need not be the user's.
        const Argv hosts = comma_separated(config.hosts);
        const auto own = std::ranges::find(hosts, value_of(inherited, "SLURMD_NODENAME"));
        if (own == hosts.end())
            throw Failure("Slurm knows this host by another name. Use the host names that sinfo shows.");
        environment["NODE_RANK"] = std::to_string(own - hosts.begin());
    }
    return environment;
}

}  // namespace rollcall
