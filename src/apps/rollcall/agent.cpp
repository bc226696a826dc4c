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
    AgentOrders orders;
    int variables = 0;  ///< that are to come by the orders' channel
};

int act_as_agent(AgentOptions& options) {
    AgentOrders& orders = options.orders;
    if (options.variables > 0) orders.variables.set = receive_variables(options.variables, orders.channel);
    if (options.action == "start" && !orders.command.empty()) return keep_processes(orders);
    if (options.action == "put" && orders.command.size() == 1) {
        receive_file(orders.folder, orders.command.front());
    } else if (options.action == "stop") {
        stop_job(orders.folder);
    } else if (options.action == "collect") {
        send_files(orders.folder);
    } else if (options.action == "remove") {
        remove_job_folder(orders.folder);
    } else {
        throw UsageError("the agent is for rollcall run to start, and takes only what that gives it.");
    }
    return 0;
}

std::vector<Argument> agent_arguments(AgentOptions& options) {
    using Text = const std::string&;
    AgentOrders& orders = options.orders;
    const auto expect_variables = [&options](VariableChannel channel) {
        return [&options, channel](Text text) {
            options.variables = checked_count("it", text, 1 << 30);
            options.orders.channel = channel;
        };
    };
    return {{"ACTION", "", "start, stop, put, collect or remove", [&options](Text text) { options.action = text; }},
            {"--folder", "DIR", "The job's own", [&orders](Text text) { orders.folder = text; }},
            {"--directory", "DIR", "Work here, if it exists", [&orders](Text text) { orders.directory = text; }},
            {"--unset", "GLOB", "Drop these variables",
             [&orders](Text text) { orders.variables.unset.push_back(text); }, false, true},
            {"--stdin-variables", "N", "Then set this many, read as NAME=VALUE and a null byte",
             expect_variables(VariableChannel::standard_input)},
            {"--mpirun-variables", "N", "Or this many from mpirun's environment",
             expect_variables(VariableChannel::mpirun_environment)},
            {"--set", "NAME=VALUE", "Then set this one",
             [&orders](Text text) {
                 const auto [name, value] = split_assignment(text);
                 orders.launch_variables[name] = value;
             },
             false, true},
            {"--gpus", "LIST", "Show only these", [&orders](Text text) { orders.gpus = parse_gpu_list(text); }},
            {"--processes", "N", "Start this many, with RANK set",
             [&orders](Text text) { orders.processes = checked_count("it", text, most_slots); }},
            {"--first", "N", "The first one's RANK",
             [&orders](Text text) { orders.first_process = checked_count("it", text, 1 << 30); }},
            {"--hosts", "LIST", "Set NODE_RANK by this list", [&orders](Text text) { orders.hosts = text; }},
            {"--logs", "", "Keep logs in the folder", [&orders](Text) { orders.keeps_logs = true; }},
            {"--outlive-losses", "", "Let the others go on when a process fails",
             [&orders](Text) { orders.outlives_losses = true; }},
            {"--name-failure", "", "Say so when the command fails", [&orders](Text) { orders.names_failure = true; }}};
}

}  // namespace

Command agent_command() {
    const auto options = std::make_shared<AgentOptions>();
    return {
        .name = "agent",
        .summary = "Keep a job on one host, for rollcall run. Its flags may change with any version",
        .arguments = agent_arguments(*options),
        .run = [options] { return act_as_agent(*options); },
        .take_rest = [options](const std::string& word) { options->orders.command.push_back(unguarded_word(word)); },
        .is_listed = false};
}

}  // namespace rollcall
