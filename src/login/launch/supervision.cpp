#include "login/launch/supervision.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <list>
#include <optional>
#include <system_error>

#include "core/errors.hpp"
#include "core/stopwatch.hpp"

namespace rollcall {
namespace {

constexpr double stopping_s = 10;
constexpr double terminating_s = 3;

struct LauncherProcess {
    LauncherProcess(const Argv& argv, const ChildSetup& setup)
        : child(argv, {.out = out.write_end(),
                       .err = err.write_end(),
                       .input = setup.input,
                       .environment = setup.environment}) {
        out.close_write_end();
        err.close_write_end();
    }

    Pipe out;
    Pipe err;
    Child child;
};

void start_all(const std::vector<Argv>& commands, const ChildSetup& setup, std::list<LauncherProcess>& started) {
    for (const Argv& argv : commands) {
        try {
            started.emplace_back(argv, setup);
        } catch (const std::system_error& error) {
            throw Failure(fmt::format("cannot run {} ({}). Install it, or choose another --launcher.", argv.front(),
                                      error.code().message()));
        }
    }
}

/// Each host's ssh needs two descriptors, and its stop command needs two more.
void allow_descriptors(std::size_t launchers) {
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = std::clamp<rlim_t>(4 * launchers + 512, limit.rlim_cur, limit.rlim_max);
    setrlimit(RLIMIT_NOFILE, &limit);
}

class Supervisor {
public:
    Supervisor(const JobPlan& plan, const SupervisionOptions& options) : options_(options) {
        allow_descriptors(plan.commands.size() + options.stop.size());
        start_all(plan.commands, VariableSender(plan.variables, plan.channel()).setup(), launchers_);
    }

    LauncherExit run(BlockedSignals& interrupts) {
        while (stage_ != Stage::over && is_running()) {
            if (!read_output()) pause();
            if (interrupts.next() != 0) {
                if (stage_ == Stage::running) stage_ = Stage::ending;
                advance();
            } else if (stage_ < Stage::stopping && WallLimit::Clock::now() >= options_.limit.stop) {
                exit_.was_cut = stage_ == Stage::running;
                stage_ = Stage::ending;
                advance();
            } else if (since_.elapsed_s() - printing_s_ > time_of_stage()) {
                advance();
            }
        }
        for (int blocks = 0; blocks < 64 && read_output(); ++blocks) continue;
        if (stage_ == Stage::over && exit_.exit_code == 0) exit_.exit_code = 128 + SIGKILL;
        return exit_;
    }

private:
    enum class Stage { running, ending, stopping, terminating, over };

    double time_of_stage() const {
        // What a wall limit leaves after these stages is for fetching the run.
        const WallLimit& limit = options_.limit;
        const double closing_s =
            limit.stop == WallLimit{}.stop ? HUGE_VAL : std::chrono::duration<double>(limit.end - limit.stop).count();
        const double times[] = {HUGE_VAL, options_.grace_s, std::min(stopping_s, closing_s / 2),
                                std::min(terminating_s, closing_s / 8), 0};
        return times[static_cast<int>(stage_)];
    }

    void advance() {
        stage_ = static_cast<Stage>(static_cast<int>(stage_) + 1);
        since_ = {};
        printing_s_ = 0;
        if (stage_ == Stage::stopping) start_all(options_.stop, {}, stoppers_);
        if (stage_ != Stage::terminating) return;
        for (LauncherProcess& each : launchers_) each.child.signal(SIGTERM);
    }

    bool is_running() {
        bool any = false;
        std::size_t index = 0;
        for (LauncherProcess& each : launchers_) {
            const std::optional<int> code = each.child.exit_code();
            any |= !code;
            if (code.value_or(0) != 0 && exit_.exit_code == 0) exit_ = {*code, index, exit_.was_cut};
            ++index;
        }
        if (exit_.exit_code != 0 && !since_failure_) since_failure_.emplace();
        const bool is_past_delay = since_failure_ && since_failure_->elapsed_s() >= options_.failure_delay_s;
        if (any && is_past_delay && stage_ == Stage::running) advance();
        return any;
    }

    bool read_output() {
        bool any = false;
        for (LauncherProcess& each : launchers_) {
            for (const bool is_error : {false, true}) {
                any |= (is_error ? each.err : each.out).read_lines([&](std::string_view line) {
                    const Stopwatch printing;
                    const bool is_verdict = options_.take_line(line, is_error);
                    printing_s_ += printing.elapsed_s();
                    if (is_verdict && stage_ == Stage::running) advance();
                });
            }
        }
        return any;
    }

    void pause() const {
        std::vector<pollfd> pipes;
        for (const LauncherProcess& each : launchers_) {
            pipes.push_back({each.out.read_end(), POLLIN, 0});
            pipes.push_back({each.err.read_end(), POLLIN, 0});
        }
        poll(pipes.data(), pipes.size(), 20);
    }

    const SupervisionOptions& options_;
    std::list<LauncherProcess> launchers_;
    std::list<LauncherProcess> stoppers_;
    Stage stage_ = Stage::running;
    Stopwatch since_;
    double printing_s_ = 0;  ///< time blocked on output, which does not count against the stage
    std::optional<Stopwatch> since_failure_;
    LauncherExit exit_;
};

}  // namespace

LauncherExit supervise(const JobPlan& plan, const SupervisionOptions& options, BlockedSignals& interrupts) {
    return Supervisor(plan, options).run(interrupts);
}

}  // namespace rollcall
