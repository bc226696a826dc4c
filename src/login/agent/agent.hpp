#pragma once

#include <filesystem>

#include "login/agent/forwarding.hpp"
#include "login/agent/variable_transfer.hpp"

// `rollcall agent`: a job's keeper on each host. Every launcher starts it, so a job behaves alike under all of them.

namespace rollcall {

/// The names in a job's folder, on each host, that go back to the caller.
constexpr std::string_view agent_results_file = "results.h5";
constexpr std::string_view agent_output_prefix = "out-";
/// Says that the test refused its flags, where the launcher hides its exit code.
constexpr std::string_view agent_usage_error_file = "out-refused";
constexpr std::string_view agent_log_prefix = "rank-";

/// How long the rest of a search for a fault may go on after it has lost a process. Its verdict ends it long before.
constexpr int search_grace_s = 4 * 3600;

struct AgentConfig {
    std::string folder;     ///< the job's own on this host, whose name also marks its processes; empty for none
    std::string directory;  ///< to work in, if this host has it
    Forwarding variables;   ///< those that it sets go by `channel`, and not in the agent's words
    VariableChannel channel = VariableChannel::standard_input;
    Environment launch_variables;  ///< over those, and no secret: they number the processes and say where they meet
    std::vector<int> gpus;         ///< among those that this host shows; empty for all
    int processes = 0;             ///< to start with RANK and LOCAL_RANK; 0 for one, which the launcher has numbered
    int first_process = 0;
    std::string hosts;  ///< a list, in which srun's task finds its NODE_RANK
    bool keeps_logs = false;
    bool is_user_command = false;  ///< the command is no test, and so will not
    Argv command;
    bool survives_lost_processes = false;  ///< the test goes on without a process or a host
};

/// The words after `rollcall` that give these orders.
Argv agent_argv(const AgentConfig& config);

/// Undoes what `agent_argv` did to hide a word of the command from mpirun.
std::string unescape_from_mpirun(const std::string& word);

/// The variables of the agent's `local`th process. Throws Failure.
Environment agent_environment(const AgentConfig& config, const Environment& inherited, int local);

/// Runs the processes, and returns the code of the first to fail. They are ended once one has failed, on a signal, and
/// when nobody reads this process's output any more. Nothing that they started outlives it. Throws Failure.
int run_agent(const AgentConfig& config);

// These act on the job of `folder`, and throw Failure.

/// Asks its processes to end.
void stop_job(const std::filesystem::path& folder);
/// Keeps the standard input as a file.
void receive_file(const std::filesystem::path& folder, const std::string& name);
/// Kills its processes, and prints a parcel. The folder stays only if that held something.
void send_files(const std::filesystem::path& folder);
void remove_job_folder(const std::filesystem::path& folder);

}  // namespace rollcall
