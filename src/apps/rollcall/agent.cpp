#include "login/agent/agent.hpp"

#include <fmt/format.h>

#include <memory>

#include "command.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "login/launch/job_plan.hpp"

namespace rollcall {
namespace {

struct AgentOptions {
    std::string action;
    AgentConfig config;
    int variables = 0;  ///< how many to read from `config.channel`
};

int run_agent_action(AgentOptions& options) {
    AgentConfig& config = options.config;
    if (options.variables > 0) config.variables.set = receive_variables(options.variables, config.channel);
    if (options.action == "start" && !config.command.empty()) return run_agent(config);
    if (options.action == "put" && config.command.size() == 1) {
        receive_file(config.folder, config.command.front());
    } else if (options.action == "stop") {
        stop_job(config.folder);
    } else if (options.action == "collect") {
        send_files(config.folder);
    } else if (options.action == "remove") {
        remove_job_folder(config.folder);
    } else {
        throw UsageError("rollcall agent is internal, and these arguments are not valid. Use rollcall run.");
    }
    return 0;
}

std::vector<Argument> agent_arguments(AgentOptions& options) {
    using Text = const std::string&;
    AgentConfig& config = options.config;
    const auto expect_variables = [&options](VariableChannel channel) {
        return [&options, channel](Text text) {
            options.variables = checked_count("the value", text, 1 << 30);
            options.config.channel = channel;
        };
    };
    return {{"ACTION", "", "start, stop, put, collect or remove", [&options](Text text) { options.action = text; }},
            {"--folder", "DIR", "The job's folder on this host", [&config](Text text) { config.folder = text; }},
            {"--directory", "DIR", "Work here, if it exists", [&config](Text text) { config.directory = text; }},
            {"--unset", "GLOB", "Drop these variables",
             [&config](Text text) { config.variables.unset.push_back(text); }, false, true},
            {"--stdin-variables", "N", "Read N variables from the standard input, each as NAME=VALUE and a null byte",
             expect_variables(VariableChannel::standard_input)},
            {"--mpirun-variables", "N", "Read N variables from mpirun's environment",
             expect_variables(VariableChannel::mpirun_environment)},
            {"--set", "NAME=VALUE", "Set this variable last",
             [&config](Text text) {
                 const auto [name, value] = split_assignment(text);
                 config.launch_variables[name] = value;
             },
             false, true},
            {"--gpus", "LIST", "Make only these GPUs visible",
             [&config](Text text) { config.gpus = parse_gpu_list(text); }},
            {"--processes", "N", "Start N processes, with RANK set",
             [&config](Text text) { config.processes = checked_count("the value", text, max_slots); }},
            {"--first", "N", "The RANK of the first process",
             [&config](Text text) { config.first_process = checked_count("the value", text, 1 << 30); }},
            {"--hosts", "LIST", "Set NODE_RANK by this list", [&config](Text text) { config.hosts = text; }},
            {"--logs", "", "Keep logs in the folder", [&config](Text) { config.keeps_logs = true; }},
            {"--outlive-losses", "", "Let the other processes continue when one fails",
             [&config](Text) { config.survives_lost_processes = true; }},
            {"--name-failure", "", "Print an error when the command fails",
             [&config](Text) { config.is_user_command = true; }}};
}

}  // namespace

Command agent_command() {
    const auto options = std::make_shared<AgentOptions>();
    return {.name = "agent",
            .summary = "Run a job's processes on one host, for rollcall run. Its flags may change with any version",
            .arguments = agent_arguments(*options),
            .run = [options] { return run_agent_action(*options); },
            .take_rest =
                [options](const std::string& word) { options->config.command.push_back(unescape_from_mpirun(word)); },
            .is_listed = false};
}

}  // namespace rollcall
