#include "login/agent/agent.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <list>
#include <system_error>

#include "core/errors.hpp"
#include "core/local_hostname.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "login/agent/job_folder.hpp"
#include "system/pipe.hpp"

namespace rollcall {
namespace {

/// After one process fails, the others need this long to take the roll call and store the verdict.
constexpr double survivors_grace_s = 15;
constexpr double sigterm_grace_s = 8;

int process_number(const AgentConfig& config, const Environment& environment) {
    const std::string launcher = value_of(environment, "ROLLCALL_LAUNCHER");
    const char* const name = config.is_user_command                         ? "NODE_RANK"
                             : config.processes > 0                         ? "RANK"
                             : launcher == "srun"                           ? "SLURM_PROCID"
                             : environment.contains("OMPI_COMM_WORLD_RANK") ? "OMPI_COMM_WORLD_RANK"
                                                                            : "PMI_RANK";
    return integer_of(environment, name).value_or(0);
}

/// One process, and its log.
class LocalProcess {
public:
    LocalProcess(const AgentConfig& config, Environment environment) : number_(process_number(config, environment)) {
        ChildSetup setup{.orphan_signal = SIGKILL};
        if (config.keeps_logs) {
            const std::string stem =
                fmt::format("{}/{}{}.{}", config.folder, agent_log_prefix, number_, local_hostname());
            log_.open(stem + ".log", std::ios::binary);
            environment.try_emplace("NCCL_DEBUG", "INFO");
            // A command may start many processes.
            environment["NCCL_DEBUG_FILE"] = stem + (config.is_user_command ? ".nccl.%p.log" : ".nccl.log");
            setup.out = out_.write_end();
            setup.err = err_.write_end();
        }
        setup.environment = std::move(environment);
        child_.emplace(config.command, setup);
        out_.close_write_end();
        err_.close_write_end();
    }

    int number() const { return number_; }
    Child& child() { return *child_; }

    /// Returns whether there was any output.
    bool forward_output() {
        const auto forward = [&](Pipe& pipe, int descriptor) {
            return pipe.read_lines([&](std::string_view line) {
                log_ << line << std::flush;
                write_all(descriptor, line);
            });
        };
        const bool had_out = forward(out_, STDOUT_FILENO);
        return forward(err_, STDERR_FILENO) || had_out;
    }

private:
    int number_;
    Pipe out_;
    Pipe err_;
    std::ofstream log_;
    std::optional<Child> child_;
};

/// A separate process that kills the job's processes when the agent ends, even if a launcher killed the agent.
class Reaper {
public:
    Reaper(const std::string& job_id, std::list<LocalProcess>& processes) : pid_(fork()) {
        if (pid_ != 0) return;
        setsid();
        agent_pipe_.close_write_end();
        for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(descriptor);
        char nothing = 0;
        while (TEMP_FAILURE_RETRY(read(agent_pipe_.read_end(), &nothing, 1)) > 0) continue;
        for (LocalProcess& process : processes) kill(-process.child().pid(), SIGKILL);
        kill_job_processes(job_id);
        _exit(0);
    }
    ~Reaper() {
        agent_pipe_.close_write_end();
        if (pid_ > 0) waitpid(pid_, nullptr, 0);
    }
    Reaper(const Reaper&) = delete;
    Reaper& operator=(const Reaper&) = delete;

private:
    Pipe agent_pipe_;
    pid_t pid_;
};

/// sshd sends no signal when its client has gone, but it does close the pipes. Also sleeps for `pause_ms`.
bool has_lost_reader(int pause_ms) {
    pollfd output{STDOUT_FILENO, 0, 0};
    if (poll(&output, 1, pause_ms) <= 0) return false;
    poll(nullptr, 0, pause_ms);
    return true;
}

/// Hydra reports a lost process with SIGUSR1, which would end the agent and its processes.
void block_sigusr1() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

void print_failure(const AgentConfig& config, int number, int code) {
    const bool is_a_crash = code > 128 && code != 128 + SIGTERM && code != 128 + SIGINT;
    if (!config.is_user_command && !is_a_crash) return;
    const std::string who = config.is_user_command ? "the command" : fmt::format("process {}", number);
    write_all(STDERR_FILENO, fmt::format("error: {} on {} ended with code {}.\n", who, local_hostname(), code));
}

int supervise_processes(const AgentConfig& config, std::list<LocalProcess>& processes, BlockedSignals& interrupts) {
    const double grace_s = config.survives_lost_processes ? search_grace_s : survivors_grace_s;
    int first_code = 0;
    std::optional<Stopwatch> since_failure;
    std::optional<Stopwatch> since_sigterm;
    for (bool is_running = true; is_running && (!since_sigterm || since_sigterm->elapsed_s() < sigterm_grace_s);) {
        is_running = false;
        bool is_busy = false;
        for (LocalProcess& process : processes) {
            is_busy |= process.forward_output();
            const std::optional<int> code = process.child().exit_code();
            is_running |= !code;
            if (code.value_or(0) == 0 || since_failure) continue;
            first_code = *code;
            since_failure.emplace();
            if (!since_sigterm && *code != 128 + SIGTERM) print_failure(config, process.number(), *code);
        }
        const bool must_end = has_lost_reader(is_busy || !is_running ? 0 : 20) || interrupts.first() != 0 ||
                              (since_failure && since_failure->elapsed_s() > grace_s);
        if (!must_end || since_sigterm) continue;
        since_sigterm.emplace();
        for (LocalProcess& process : processes) kill(-process.child().pid(), SIGTERM);
    }
    // srun returns its tasks' highest code, which should be that of the one that failed first.
    if (config.is_user_command && interrupts.first() != 0) return 1;
    const bool all_ended =
        std::ranges::all_of(processes, [](LocalProcess& process) { return process.child().exit_code().has_value(); });
    return first_code != 0 || all_ended ? first_code : 128 + SIGKILL;
}

}  // namespace

int run_agent(const AgentConfig& config) {
    Environment inherited = current_environment();
    if (inherited.contains("MPI_LOCALNRANKS")) block_sigusr1();
    BlockedSignals interrupts;
    const bool has_files = config.keeps_logs || !config.is_user_command;
    if (!config.folder.empty() && has_files) create_job_folder(config.folder);
    if (chdir(config.directory.c_str()) == 0) inherited["PWD"] = config.directory;
    // Other agents of the job may be on this host, and each must kill only its own processes.
    const std::string job_id =
        fmt::format("{}.{}", std::filesystem::path(config.folder).filename().string(), new_job_name());

    std::list<LocalProcess> processes;
    for (int local = 0; local < std::max(config.processes, 1); ++local) {
        Environment environment = agent_environment(config, inherited, local);
        environment[job_id_variable] = job_id;
        try {
            processes.emplace_back(config, std::move(environment));
        } catch (const std::system_error& error) {
            write_all(STDERR_FILENO,
                      fmt::format("error: {} cannot run {} ({}). Check that the program exists there.\n",
                                  local_hostname(), one_line(config.command.front()), error.code().message()));
            return error.code().value() == ENOENT ? 127 : 126;
        }
    }
    int code = 0;
    {
        const Reaper reaper(job_id, processes);
        code = supervise_processes(config, processes, interrupts);
    }
    for (LocalProcess& process : processes) {
        for (int blocks = 0; blocks < 64 && process.forward_output(); ++blocks) continue;
    }
    if (code == usage_exit_code && config.survives_lost_processes && !config.folder.empty())
        std::ofstream(std::filesystem::path(config.folder) / agent_usage_error_file) << code;
    return code;
}

}  // namespace rollcall
