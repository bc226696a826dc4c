#pragma once

#include <filesystem>

#include "login/agent/forwarding.hpp"
#include "login/agent/variable_transfer.hpp"

// `rollcall agent`: starts and supervises a job's processes on one host. Every launcher starts the agent, so a job
// behaves the same under all of them.

namespace rollcall {

/// The files in a host's job folder that are sent back to the caller.
constexpr std::string_view agent_results_file = "results.h5";
constexpr std::string_view agent_output_prefix = "out-";
/// This file shows that the test refused its flags, for launchers that hide the exit code.
constexpr std::string_view agent_usage_error_file = "out-refused";
constexpr std::string_view agent_log_prefix = "rank-";

/// How long a fabric search may continue after it has lost a process. Normally its verdict ends it much sooner.
constexpr int search_grace_s = 4 * 3600;

struct AgentConfig {
    std::string folder;     ///< the job's folder on this host, whose name is the job's id; may be empty
    std::string directory;  ///< the working directory, if this host has it
    Forwarding variables;   ///< the values are sent by `channel`, and not on the command line
    VariableChannel channel = VariableChannel::standard_input;
    Environment launch_variables;  ///< RANK, MASTER_ADDR and the like; they override `variables`
    std::vector<int> gpus;         ///< indices among this host's visible GPUs; empty for all
    int processes = 0;             ///< how many to start with RANK set; 0 for one that the launcher has numbered
    int first_process = 0;
    std::string hosts;  ///< a list, in which srun's task finds its NODE_RANK
    bool keeps_logs = false;
    bool is_user_command = false;  ///< the command is not a test, so the agent reports its failure
    Argv command;
    bool survives_lost_processes = false;  ///< the test continues when it loses a process or a host
};

/// The arguments of `rollcall` that start an agent with this configuration.
Argv agent_argv(const AgentConfig& config);

/// Undoes what `agent_argv` did to hide a word of the command from mpirun.
std::string unescape_from_mpirun(const std::string& word);

/// The variables of the agent's `local`th process. Throws Failure.
Environment agent_environment(const AgentConfig& config, const Environment& inherited, int local);

/// Runs the processes, and returns the code of the first to fail. All are ended after a failure, on a signal, and when
/// nobody reads the agent's output any more. Their children are killed too. Throws Failure.
int run_agent(const AgentConfig& config);

// These act on the job of `folder`, and throw Failure.

/// Asks its processes to end.
void stop_job(const std::filesystem::path& folder);
/// Saves the standard input as a file in the folder.
void receive_file(const std::filesystem::path& folder, const std::string& name);
/// Kills its processes, and prints its files as an archive. Removes the folder if there were none.
void send_files(const std::filesystem::path& folder);
void remove_job_folder(const std::filesystem::path& folder);

}  // namespace rollcall
