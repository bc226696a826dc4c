#include "login/launch/command_builder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "core/host_list.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

void extend(Argv& argv, const Argv& more) { argv.insert(argv.end(), more.begin(), more.end()); }

bool allocation_includes(const Cluster& cluster, const Environment& environment) {
    if (value_of(environment, "SLURM_JOB_ID").empty()) return false;
    const Argv allocated = expand_host_list(value_of(environment, "SLURM_JOB_NODELIST"));
    return cluster.source == "slurm" || std::ranges::all_of(cluster.hosts, [&](const HostSpec& host) {
               return std::ranges::count(allocated, host.name) > 0;
           });
}

/// srun reads these variables as flags. They describe the allocation's own tasks, and would hide GPUs from ours or
/// refuse them.
bool is_step_variable(std::string_view name) {
    constexpr std::string_view prefixes[] = {
        "SLURM_GPUS",     "SLURM_GPU_BIND",     "SLURM_TRES_",   "SLURM_NTASKS_PER", "SLURM_CPUS_PER",  "SRUN_CPUS_PER",
        "SLURM_CPU_BIND", "SLURM_DISTRIBUTION", "SLURM_LABELIO", "SLURM_EXACT",      "SLURM_EXCLUSIVE", "SLURM_GRES"};
    return !name.starts_with("SLURM_GPUS_ON") && name != "SLURM_GPUS_PER_NODE" &&
           std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

/// Slurm 23.11 and newer set only SLURM_TRES_PER_TASK.
bool has_gpus_per_task(const Environment& environment) {
    return environment.contains("SLURM_GPUS_PER_TASK") ||
           value_of(environment, "SLURM_TRES_PER_TASK").find("gpu") != std::string::npos;
}

/// srun must not kill a test's other processes when one is lost, because they report which one it was.
Argv srun_failure_flags(const AgentConfig& config) {
    if (config.is_user_command) return {"--kill-on-bad-exit=1", "--wait=0"};
    if (config.survives_lost_processes)
        return {"--kill-on-bad-exit=0", fmt::format("--wait={}", search_grace_s), "--no-kill"};
    return {"--kill-on-bad-exit=0", "--wait=30"};
}

bool are_alike(const std::vector<HostLaunch>& parts) {
    const Argv first = agent_argv(parts[0].config);
    return std::ranges::all_of(parts, [&](const HostLaunch& part) {
        return part.processes == parts[0].processes && agent_argv(part.config) == first;
    });
}

/// `a:8,b:8`, for `count` hosts from the `first`.
std::string hosts_with_slots(const Cluster& cluster, const std::vector<HostLaunch>& parts, std::size_t first,
                             std::size_t count) {
    Argv hosts;
    for (std::size_t i = first; i < first + count; ++i)
        hosts.push_back(fmt::format("{}:{}", cluster.hosts[i].name, parts[i].processes));
    return fmt::format("{}", fmt::join(hosts, ","));
}

}  // namespace

std::string_view name_of(LauncherKind launcher) {
    constexpr std::string_view names[] = {"auto", "srun", "mpirun", "ssh", "local"};
    return names[static_cast<int>(launcher)];
}

bool is_loopback_name(const std::string& name) { return name == "localhost" || name == "127.0.0.1" || name == "::1"; }

Argv host_names(const Cluster& cluster) {
    Argv names(cluster.hosts.size());
    std::ranges::transform(cluster.hosts, names.begin(), &HostSpec::name);
    return names;
}

std::string joined_names(const Cluster& cluster) { return fmt::format("{}", fmt::join(host_names(cluster), ",")); }

CommandBuilder::CommandBuilder(Cluster cluster, LaunchSettings settings, Caller caller)
    : cluster_(std::move(cluster)),
      settings_(std::move(settings)),
      caller_(std::move(caller)),
      is_allocated_(!caller_.slurm_job.empty() || allocation_includes(cluster_, caller_.environment)) {
    if (settings_.launcher == LauncherKind::local && (cluster_.hosts.size() > 1 || !is_here(cluster_.hosts[0]))) {
        throw UsageError(fmt::format(
            "--launcher local runs on {} alone. Name no other host, or choose another launcher.", caller_.host));
    }
    if (settings_.launcher == LauncherKind::automatic && !settings_.launcher_arguments.empty()) {
        throw UsageError("--launcher-arg needs --launcher, to say which launcher gets the argument.");
    }
}

bool CommandBuilder::is_here(const HostSpec& host) const {
    const std::string name = to_lower(host.name);
    const std::string own = to_lower(caller_.host);
    return cluster_.source == "local" ||
           (host.ssh_port == 0 && (is_loopback_name(name) || name == own || name == own.substr(0, own.find('.'))));
}

LauncherKind CommandBuilder::launcher_for(const HostSpec& host) const {
    const LauncherKind asked = settings_.launcher;
    if (asked != LauncherKind::automatic && asked != LauncherKind::mpirun) return asked;
    if (is_allocated_) return LauncherKind::srun;
    return is_here(host) ? LauncherKind::local : LauncherKind::ssh;
}

LauncherKind CommandBuilder::launcher(bool needs_mpi) const {
    if (settings_.launcher != LauncherKind::automatic) return settings_.launcher;
    if (is_allocated_) return LauncherKind::srun;
    if (needs_mpi) return LauncherKind::mpirun;
    return cluster_.hosts.size() == 1 ? launcher_for(cluster_.hosts[0]) : LauncherKind::ssh;
}

std::string CommandBuilder::master_address() const {
    if (!settings_.master_address.empty()) return settings_.master_address;
    const std::string& first = cluster_.hosts[0].name;
    return is_loopback_name(first) && cluster_.hosts.size() > 1 ? caller_.host : first;
}

std::string CommandBuilder::program(std::string_view name) const {
    return fmt::format("{}/{}", caller_.program_folder, name);
}

Argv CommandBuilder::rollcall_argv(const Argv& argv, const Forwarding& variables) const {
    Argv line;
    // `rollcall` itself may need LD_LIBRARY_PATH to start. env would take a path with `=` for a variable.
    const std::string libraries = value_of(variables.set, "LD_LIBRARY_PATH");
    if (!libraries.empty() && caller_.program_folder.find('=') == std::string::npos) {
        line = {"/usr/bin/env", "LD_LIBRARY_PATH=" + libraries};
    }
    line.push_back(program("rollcall"));
    extend(line, argv);
    return line;
}

int CommandBuilder::allocated_gpus(const HostSpec& host) const {
    const auto found = caller_.slurm_gpus.find(host.name);
    if (found != caller_.slurm_gpus.end() && is_allocated_) return found->second;
    if (!is_allocated_ || !has_gpus_per_task(caller_.environment)) return 0;
    throw UsageError(fmt::format(
        "scontrol does not say how many GPUs this job has on {}. Allocate with --gpus-per-node, not --gpus-per-task.",
        host.name));
}

Argv CommandBuilder::env_without_step_variables() const {
    Argv argv;
    for (const auto& [name, value] : caller_.environment) {
        if (is_step_variable(name)) extend(argv, {"-u", name});
    }
    if (!argv.empty()) argv.insert(argv.begin(), "env");
    return argv;
}

Argv CommandBuilder::srun(const std::string& hosts, std::size_t count, int each, int gpus) const {
    Argv argv = env_without_step_variables();
    extend(argv,
           {"srun", fmt::format("--nodes={}", count), "--nodelist=" + hosts, fmt::format("--ntasks={}", count * each),
            fmt::format("--ntasks-per-node={}", each), "--overlap", "--whole", "--overcommit", "--cpu-bind=none",
            "--export=ALL", "--input=all", "--chdir=/", "--job-name=rollcall"});
    // By default, a step gets a GPU for each task under --gpus-per-task, and none under --exclusive.
    if (gpus > 0) argv.push_back(fmt::format("--gpus-per-node={}", gpus));
    if (gpus > 0 && caller_.environment.contains("SLURM_GPUS")) argv.push_back(fmt::format("--gpus={}", gpus * count));
    if (!caller_.slurm_job.empty()) argv.push_back("--jobid=" + caller_.slurm_job);
    return argv;
}

Argv CommandBuilder::ssh_options(const HostSpec& host) const {
    // With BatchMode an unknown host key is refused rather than asked about. ssh uses an option's first value.
    Argv argv = settings_.launcher == LauncherKind::ssh ? settings_.launcher_arguments : Argv{};
    extend(argv, {"-T", "-o", "BatchMode=yes", "-o",
                  fmt::format("ConnectTimeout={}", std::ceil(settings_.reach_timeout_s / 3)), "-o",
                  "ServerAliveInterval=15"});
    if (!cluster_.ssh_key.empty()) extend(argv, {"-i", cluster_.ssh_key});
    if (!host.user.empty()) extend(argv, {"-l", host.user});
    if (host.ssh_port != 0) extend(argv, {"-p", std::to_string(host.ssh_port)});
    return argv;
}

Argv CommandBuilder::command_on(const HostSpec& host, const Argv& argv, const Forwarding& variables) const {
    const Argv command = rollcall_argv(argv, variables);
    Argv line;
    if (launcher_for(host) == LauncherKind::ssh) {
        line = {"ssh"};
        extend(line, ssh_options(host));
        extend(line, {"--", host.name, "exec " + shell_line(command)});
        return line;
    }
    if (launcher_for(host) == LauncherKind::srun) {
        line = srun(host.name, 1, 1, allocated_gpus(host));
        line.emplace_back("--mpi=none");
    }
    extend(line, command);
    return line;
}

Argv CommandBuilder::file_command_on(const HostSpec& host, const Argv& argv, const Forwarding& variables) const {
    const bool is_own_step = value_of(caller_.environment, "SLURMD_NODENAME") == host.name;
    return launcher_for(host) == LauncherKind::srun && is_own_step ? rollcall_argv(argv, variables)
                                                                   : command_on(host, argv, variables);
}

Argv CommandBuilder::salloc_argv() const {
    Argv argv{"salloc",
              fmt::format("--nodes={}", cluster_.hosts.size()),
              "--nodelist=" + joined_names(cluster_),
              "--exclusive",
              "--no-kill",
              "--kill-command",
              "--job-name=rollcall"};
    extend(argv, settings_.launcher_arguments);
    return argv;
}

Argv CommandBuilder::srun_job_argv(bool needs_mpi, const std::vector<HostLaunch>& parts) const {
    std::vector<int> gpus;
    gpus.reserve(parts.size());
    for (const HostSpec& host : cluster_.hosts) gpus.push_back(allocated_gpus(host));
    const auto [fewest, most] = std::ranges::minmax(gpus);
    if (!are_alike(parts) || (fewest != most && parts[0].config.gpus.empty() && !needs_mpi)) {
        throw UsageError(
            "the hosts differ in their slots or GPUs, and srun starts the same on each. Pass --ranks-per-node, or "
            "choose another --launcher.");
    }
    Argv argv = srun(joined_names(cluster_), parts.size(), parts[0].processes, fewest);
    argv.emplace_back(!needs_mpi ? "--mpi=none" : caller_.has_hydra ? "--mpi=pmi2" : "--mpi=pmix");
    extend(argv, srun_failure_flags(parts[0].config));
    if (caller_.slurm_job.empty() && is_allocated_) extend(argv, settings_.launcher_arguments);
    extend(argv, rollcall_argv(agent_argv(parts[0].config), parts[0].config.variables));
    return argv;
}

/// Empty when no host is reached by ssh.
std::string CommandBuilder::mpirun_ssh_options() const {
    std::optional<Argv> options;
    for (const HostSpec& host : cluster_.hosts) {
        if (launcher_for(host) != LauncherKind::ssh) continue;
        if (options.value_or(ssh_options(host)) != ssh_options(host)) {
            throw UsageError(
                "the hosts have different ssh users or ports, and mpirun takes only one of each. Put them in "
                "~/.ssh/config instead.");
        }
        options = ssh_options(host);
    }
    if (options && cluster_.ssh_key.find_first_of(" \"") != std::string::npos) {
        throw UsageError("mpirun cannot pass on an SSH_KEY_PATH with a space or a quote. Put it in ~/.ssh/config.");
    }
    return fmt::format("{}", fmt::join(options.value_or(Argv{}), " "));
}

Argv CommandBuilder::open_mpi_argv(const std::vector<HostLaunch>& parts) const {
    Argv argv{caller_.mpirun, "--oversubscribe", "--bind-to", "none"};
    if (caller_.is_superuser) argv.emplace_back("--allow-run-as-root");
    // One setting is for Open MPI 4 and one for 5; each ignores the other's. Version 4 then always exits 0, so the
    // commands of a dry run, which have only their exit code, do not get them.
    if (parts[0].config.survives_lost_processes && !parts[0].config.folder.empty())
        extend(argv, {"--mca", "orte_enable_recovery", "1", "--mca", "state_base_recoverable", "1"});
    if (const std::string options = mpirun_ssh_options(); !options.empty()) {
        // Otherwise the hosts would have to reach each other by ssh.
        extend(argv, {"--mca", "plm_rsh_no_tree_spawn", "1", "--mca", "plm_rsh_args", options});
    }
    extend(argv, settings_.launcher_arguments);

    const std::size_t step = are_alike(parts) ? parts.size() : 1;
    for (std::size_t first = 0; first < parts.size(); first += step) {
        if (first > 0) argv.emplace_back(":");
        extend(argv, {"--host", hosts_with_slots(cluster_, parts, first, step), "-np",
                      std::to_string(step * parts[first].processes)});
        if (step > 1) extend(argv, {"--map-by", fmt::format("ppr:{}:node", parts[first].processes)});
        extend(argv, rollcall_argv(agent_argv(parts[first].config), parts[first].config.variables));
    }
    return argv;
}

Argv CommandBuilder::hydra_argv(const std::vector<HostLaunch>& parts) const {
    if (parts[0].config.is_user_command) {
        throw UsageError(
            "MPICH's mpirun does not end a command that has failed on one host. Choose another --launcher.");
    }
    Argv argv{caller_.mpirun};
    if (const std::string options = mpirun_ssh_options(); !options.empty())
        argv = {"env", "HYDRA_LAUNCHER_EXTRA_ARGS=" + options, caller_.mpirun, "-launcher", "ssh"};
    // By default Hydra gives every host all the caller's variables, needs the caller's directory there, and kills the
    // other processes before they can report a lost one.
    Argv names;
    for (const auto& [name, value] : parts[0].config.variables.set) names.push_back(name_under_mpirun(name));
    extend(argv, names.empty() ? Argv{"-genvnone"} : Argv{"-genvlist", fmt::format("{}", fmt::join(names, ","))});
    extend(argv, {"-wdir", "/", "-disable-auto-cleanup"});
    extend(argv, {"-hosts", hosts_with_slots(cluster_, parts, 0, parts.size())});
    extend(argv, settings_.launcher_arguments);

    const std::size_t step = are_alike(parts) ? parts.size() : 1;
    for (std::size_t first = 0; first < parts.size(); first += step) {
        if (first > 0) argv.emplace_back(":");
        extend(argv, {"-np", std::to_string(step * parts[first].processes)});
        extend(argv, rollcall_argv(agent_argv(parts[first].config), parts[first].config.variables));
    }
    return argv;
}

Argv CommandBuilder::mpirun_argv(const std::vector<HostLaunch>& parts) const {
    // In an allocation, mpirun starts its daemons with an srun of its own.
    Argv argv = is_allocated_ ? env_without_step_variables() : Argv{};
    if (const int gpus = allocated_gpus(cluster_.hosts[0]); gpus > 0) {
        if (argv.empty()) argv.emplace_back("env");
        argv.push_back(fmt::format("SLURM_GPUS_PER_NODE={}", gpus));
    }
    extend(argv, caller_.has_hydra ? hydra_argv(parts) : open_mpi_argv(parts));
    return argv;
}

std::vector<Argv> CommandBuilder::launch(LauncherKind launcher, bool needs_mpi,
                                         const std::vector<HostLaunch>& parts) const {
    if (launcher == LauncherKind::mpirun) return {mpirun_argv(parts)};
    if (launcher == LauncherKind::srun) {
        Argv argv = needs_allocation() ? salloc_argv() : Argv{};
        extend(argv, srun_job_argv(needs_mpi, parts));
        return {argv};
    }
    std::vector<Argv> commands;
    commands.reserve(parts.size());
    for (std::size_t i = 0; i < parts.size(); ++i)
        commands.push_back(command_on(cluster_.hosts[i], agent_argv(parts[i].config), parts[i].config.variables));
    return commands;
}

}  // namespace rollcall
