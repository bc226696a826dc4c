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

/// For a test's other processes to take their roll call and store the verdict.
constexpr double survivors_grace_s = 15;
constexpr double dying_grace_s = 8;

int process_number(const AgentOrders& orders, const Environment& environment) {
    const std::string launcher = value_of(environment, "ROLLCALL_LAUNCHER");
    const char* const name = orders.names_failure                           ? "NODE_RANK"
                             : orders.processes > 0                         ? "RANK"
                             : launcher == "srun"                           ? "SLURM_PROCID"
                             : environment.contains("OMPI_COMM_WORLD_RANK") ? "OMPI_COMM_WORLD_RANK"
                                                                            : "PMI_RANK";
    return integer_of(environment, name).value_or(0);
}

/// One process, and its log.
class Ward {
public:
    Ward(const AgentOrders& orders, Environment environment) : number_(process_number(orders, environment)) {
        ChildSetup setup{.orphan_signal = SIGKILL};
        if (orders.keeps_logs) {
            const std::string stem =
                fmt::format("{}/{}{}.{}", orders.folder, agent_log_prefix, number_, local_hostname());
            log_.open(stem + ".log", std::ios::binary);
            environment.try_emplace("NCCL_DEBUG", "INFO");
            // A command may start many processes.
            environment["NCCL_DEBUG_FILE"] = stem + (orders.names_failure ? ".nccl.%p.log" : ".nccl.log");
            setup.out = out_.inlet();
            setup.err = err_.inlet();
        }
        setup.environment = std::move(environment);
        child_.emplace(orders.command, setup);
        out_.close_inlet();
        err_.close_inlet();
    }

    int number() const { return number_; }
    Child& child() { return *child_; }

    /// Returns whether there was anything.
    bool pass_on_output() {
        const auto pass_on = [&](Pipe& pipe, int descriptor) {
            return pipe.read_lines([&](std::string_view line) {
                log_ << line << std::flush;
                write_all(descriptor, line);
            });
        };
        const bool had_out = pass_on(out_, STDOUT_FILENO);
        return pass_on(err_, STDERR_FILENO) || had_out;
    }

private:
    int number_;
    Pipe out_;
    Pipe err_;
    std::ofstream log_;
    std::optional<Child> child_;
};

/// A process apart that kills what the wards started once the agent has gone, even if a launcher killed that.
class Sweeper {
public:
    Sweeper(const std::string& mark, std::list<Ward>& wards) : pid_(fork()) {
        if (pid_ != 0) return;
        setsid();
        lifeline_.close_inlet();
        for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(descriptor);
        char nothing = 0;
        while (TEMP_FAILURE_RETRY(read(lifeline_.outlet(), &nothing, 1)) > 0) continue;
        for (Ward& ward : wards) kill(-ward.child().pid(), SIGKILL);
        kill_marked(mark);
        _exit(0);
    }
    ~Sweeper() {
        lifeline_.close_inlet();
        if (pid_ > 0) waitpid(pid_, nullptr, 0);
    }
    Sweeper(const Sweeper&) = delete;
    Sweeper& operator=(const Sweeper&) = delete;

private:
    Pipe lifeline_;
    pid_t pid_;
};

/// sshd sends no signal when its client has gone, but it does close the pipes. This also serves as the pause.
bool has_lost_reader(int pause_ms) {
    pollfd output{STDOUT_FILENO, 0, 0};
    if (poll(&output, 1, pause_ms) <= 0) return false;
    poll(nullptr, 0, pause_ms);
    return true;
}

/// Hydra tells of a lost process by SIGUSR1, which would end the agent and so its ward.
void hold_back_news_of_losses() {
    sigset_t news;
    sigemptyset(&news);
    sigaddset(&news, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &news, nullptr);
}

void name_failure(const AgentOrders& orders, int number, int code) {
    const bool is_a_crash = code > 128 && code != 128 + SIGTERM && code != 128 + SIGINT;
    if (!orders.names_failure && !is_a_crash) return;
    const std::string who = orders.names_failure ? "the command" : fmt::format("process {}", number);
    write_all(STDERR_FILENO, fmt::format("error: {} on {} ended with code {}.\n", who, local_hostname(), code));
}

int watch_wards(const AgentOrders& orders, std::list<Ward>& wards, Interrupts& interrupts) {
    const double grace_s = orders.outlives_losses ? search_grace_s : survivors_grace_s;
    int first_code = 0;
    std::optional<Stopwatch> since_failure;
    std::optional<Stopwatch> since_told;
    for (bool is_running = true; is_running && (!since_told || since_told->elapsed_s() < dying_grace_s);) {
        is_running = false;
        bool is_busy = false;
        for (Ward& ward : wards) {
            is_busy |= ward.pass_on_output();
            const std::optional<int> code = ward.child().exit_code();
            is_running |= !code;
            if (code.value_or(0) == 0 || since_failure) continue;
            first_code = *code;
            since_failure.emplace();
            if (!since_told && *code != 128 + SIGTERM) name_failure(orders, ward.number(), *code);
        }
        const bool must_end = has_lost_reader(is_busy || !is_running ? 0 : 20) || interrupts.first() != 0 ||
                              (since_failure && since_failure->elapsed_s() > grace_s);
        if (!must_end || since_told) continue;
        since_told.emplace();
        for (Ward& ward : wards) kill(-ward.child().pid(), SIGTERM);
    }
    // srun returns its tasks' highest code, which should be that of the one that failed first.
    if (orders.names_failure && interrupts.first() != 0) return 1;
    const bool all_ended = std::ranges::all_of(wards, [](Ward& ward) { return ward.child().exit_code().has_value(); });
    return first_code != 0 || all_ended ? first_code : 128 + SIGKILL;
}

}  // namespace

int keep_processes(const AgentOrders& orders) {
    Environment inherited = current_environment();
    if (inherited.contains("MPI_LOCALNRANKS")) hold_back_news_of_losses();
    Interrupts interrupts;
    const bool has_files = orders.keeps_logs || !orders.names_failure;
    if (!orders.folder.empty() && has_files) claim_job_folder(orders.folder);
    if (chdir(orders.directory.c_str()) == 0) inherited["PWD"] = orders.directory;
    // Other agents of the job may be on this host, and each sweeps only its own.
    const std::string mark =
        fmt::format("{}.{}", std::filesystem::path(orders.folder).filename().string(), new_job_name());

    std::list<Ward> wards;
    for (int local = 0; local < std::max(orders.processes, 1); ++local) {
        Environment environment = agent_environment(orders, inherited, local);
        environment[job_mark_variable] = mark;
        try {
            wards.emplace_back(orders, std::move(environment));
        } catch (const std::system_error& error) {
            write_all(STDERR_FILENO, fmt::format("error: {} cannot run {} ({}).\n", local_hostname(),
                                                 one_line(orders.command.front()), error.code().message()));
            return error.code().value() == ENOENT ? 127 : 126;
        }
    }
    int code = 0;
    {
        const Sweeper sweeper(mark, wards);
        code = watch_wards(orders, wards, interrupts);
    }
    for (Ward& ward : wards) {
        for (int blocks = 0; blocks < 64 && ward.pass_on_output(); ++blocks) continue;
    }
    if (code == usage_exit_code && orders.outlives_losses && !orders.folder.empty())
        std::ofstream(std::filesystem::path(orders.folder) / agent_refusal) << code;
    return code;
}

}  // namespace rollcall
