#include "login/matrix/job_actions.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "core/text.hpp"
#include "system/atomic_file.hpp"
#include "system/console.hpp"

namespace rollcall::matrix {
namespace {

volatile std::sig_atomic_t stop_signal = 0;

/// Says on a terminal what is running, until the line with its verdict replaces that.
class RunningLine {
public:
    explicit RunningLine(const std::string& text) {
        // Line wrap is turned off meanwhile, because only one line can be erased.
        if (is_shown_) std::fprintf(stderr, "\033[?7l%s\033[?7h", one_line(text).c_str());
    }
    ~RunningLine() {
        if (is_shown_) std::fputs("\r\033[K", stderr);
    }
    RunningLine(const RunningLine&) = delete;
    RunningLine& operator=(const RunningLine&) = delete;

private:
    bool is_shown_ = isatty(STDERR_FILENO) == 1;
};

JobOutcome run_logged(const LaunchSettings& settings, const JobPlaces& places, const PlacedCase& placed,
                      const Survey& survey, std::size_t number) {
    TestJob job = placed.job;
    job.output = NewFile(places.logs / fmt::format("{:03}-{}.log", number, job.test)).path();
    job.pending_run_base = places.pending_runs;
    const RunningLine running(fmt::format("running {} on {}; its output goes to {}", job.test,
                                          count_of(placed.cluster.hosts.size(), "host"), job.output->string()));
    return run_job(placed.cluster, settings_for(placed, settings), survey, job);
}

}  // namespace

void catch_stop_signals() {
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
        const auto earlier = std::signal(number, [](int caught) { stop_signal = caught; });
        if (earlier == SIG_IGN) std::signal(number, SIG_IGN);
    }
}

void print_line(const std::string& line) {
    std::fprintf(stdout, "%s\n", one_line(line).c_str());
    std::fflush(stdout);
}

MatrixActions job_actions(const LaunchSettings& settings, const JobPlaces& places) {
    return {
        .run = [&settings, places](const PlacedCase& placed, const Survey& survey,
                                   std::size_t number) { return run_logged(settings, places, placed, survey, number); },
        .signal = [] { return static_cast<int>(stop_signal); },
        .print_line = print_line,
        .warn = print_warning};
}

}  // namespace rollcall::matrix
