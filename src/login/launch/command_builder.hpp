#pragma once

#include "login/agent/agent.hpp"
#include "login/launch/job_run.hpp"

// Builds the srun, mpirun and ssh command lines for a cluster. Nothing here runs a command.

namespace rollcall {

/// The `rollcall` process that launches jobs, and its environment.
struct Caller {
    std::string host;
    Environment environment;
    std::string directory;
    std::string program_folder;  ///< on the hosts
    std::string mpirun = "mpirun";
    bool is_superuser = false;
    std::string slurm_job;                  ///< the id of an allocation that `rollcall` made itself
    std::map<std::string, int> slurm_gpus;  ///< the allocation's GPU count on each host
    bool has_hydra = false;                 ///< its MPI is MPICH or one of that family, and not Open MPI
};

/// Throws Failure.
Caller find_caller(const LaunchSettings& settings, const Survey& survey);

std::string_view name_of(LauncherKind launcher);

/// One host's part of a job.
struct HostLaunch {
    int processes = 1;
    AgentConfig config;
};

class CommandBuilder {
public:
    /// Throws UsageError when the launcher that was asked for cannot reach the hosts.
    CommandBuilder(Cluster cluster, LaunchSettings settings, Caller caller);

    const Cluster& cluster() const { return cluster_; }
    const Caller& caller() const { return caller_; }
    const LaunchSettings& settings() const { return settings_; }

    /// `srun`, `ssh` or `local`.
    LauncherKind launcher_for(const HostSpec& host) const;
    /// `needs_mpi`: the job has several processes, which only MPI can join.
    LauncherKind launcher(bool needs_mpi) const;
    /// srun was asked for, and the caller's allocation, if any, lacks some of the hosts.
    bool needs_allocation() const { return settings_.launcher == LauncherKind::srun && !is_allocated_; }
    std::string master_address() const;
    std::string program(std::string_view name) const;

    /// Runs `rollcall` with these words on one host.
    Argv command_on(const HostSpec& host, const Argv& argv, const Forwarding& variables) const;
    /// Like `command_on`, but avoids srun on the caller's own node, because Slurm refuses new steps in an ending job.
    Argv file_command_on(const HostSpec& host, const Argv& argv, const Forwarding& variables) const;
    /// An salloc for all the hosts, which lacks only its command.
    Argv salloc_argv() const;

    /// The commands to run in parallel. `parts` has one entry for each host of the cluster. Throws UsageError.
    std::vector<Argv> launch(LauncherKind launcher, bool needs_mpi, const std::vector<HostLaunch>& parts) const;

private:
    bool is_here(const HostSpec& host) const;
    Argv rollcall_argv(const Argv& argv, const Forwarding& variables) const;
    int allocated_gpus(const HostSpec& host) const;
    Argv env_without_step_variables() const;
    Argv srun(const std::string& hosts, std::size_t count, int each, int gpus) const;
    Argv ssh_options(const HostSpec& host) const;
    Argv srun_job_argv(bool needs_mpi, const std::vector<HostLaunch>& parts) const;
    std::string mpirun_ssh_options() const;
    Argv open_mpi_argv(const std::vector<HostLaunch>& parts) const;
    Argv hydra_argv(const std::vector<HostLaunch>& parts) const;
    Argv mpirun_argv(const std::vector<HostLaunch>& parts) const;

    Cluster cluster_;
    LaunchSettings settings_;
    Caller caller_;
    bool is_allocated_;
};

bool is_loopback_name(const std::string& name);

Argv host_names(const Cluster& cluster);
/// `a,b,c`.
std::string joined_names(const Cluster& cluster);

}  // namespace rollcall
