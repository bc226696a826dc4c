// The process that the caller waits for. It touches no file and no GPU, so nothing can hold it past the time limit.

#include "login/check/gate/gate.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "login/check/gate/worker.hpp"
#include "system/pipe.hpp"
#include "system/system_files.hpp"

namespace rollcall::gate {
namespace {

/// The caller may wait for any descriptor that it gave to the gate, and a process that is stuck in the driver would
/// keep it open. Returns a copy of `kept`.
int close_all_descriptors_but(int kept) {
    const int copy = fcntl(kept, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int null = open("/dev/null", O_RDWR);
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (null < 0 || dup2(null, standard) < 0) close(standard);
    }
    for (const auto& entry : system_files::entries_of("/proc/self/fd")) {
        const int descriptor = to_number<int>(entry.filename().string()).value_or(copy);
        if (descriptor > STDERR_FILENO && descriptor != copy) close(descriptor);
    }
    return copy;
}

/// The worker has a session of its own, so that it can clean up after the gate's whole process group is killed.
pid_t start_worker(const GateOptions& options, const Stopwatch& clock, const Pipe& answers) {
    const pid_t parent = getpid();
    const pid_t worker = fork();
    if (worker < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
    if (worker > 0) return worker;
    setsid();
    std::signal(SIGTERM, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent) _exit(0);
    const rlimit no_core_files{};
    setrlimit(RLIMIT_CORE, &no_core_files);
    const int descriptor = close_all_descriptors_but(answers.write_end());
    run_worker(options, clock, [descriptor](const Answer& answer) {
        write_all(descriptor, fmt::format("{}{}\n", static_cast<int>(answer.status), answer.line));
    });
}

/// Returns the last answer that the worker sent in time.
Answer ask_worker(const GateOptions& options, const Stopwatch& clock, BlockedSignals& signals) {
    constexpr int poll_period_ms = 10;
    constexpr double clean_up_s = 0.5;
    Pipe answers;
    const pid_t worker = start_worker(options, clock, answers);
    answers.close_write_end();

    std::optional<Answer> last;
    const auto take = [&](std::string_view line) {
        last = {static_cast<Status>(line.front() - '0'), std::string(trim(line.substr(1)))};
    };
    for (double end_s = plan_times(options.time_limit_s).answer_s; clock.elapsed_s() < end_s;) {
        pollfd waiting{answers.read_end(), POLLIN, 0};
        poll(&waiting, 1, poll_period_ms);
        answers.read_lines(take);
        if (answers.read_end() < 0) {
            waitpid(worker, nullptr, 0);
            return last.value_or(make_answer(Status::unknown, "the process that runs the tests was killed"));
        }
        if (signals.next() == 0) continue;
        kill(worker, SIGTERM);
        end_s = std::min(end_s, clock.elapsed_s() + clean_up_s);
    }
    return last.value_or(make_answer(Status::unknown, signals.first() != 0 ? stopped_by_signal : time_ran_out({})));
}

Answer answer_to(const std::vector<std::string>& words, BlockedSignals& signals) {
    const Stopwatch clock;
    try {
        return ask_worker(parse_options({words.begin() + 1, words.end()}), clock, signals);
    } catch (const UsageError& error) {
        return make_answer(Status::usage, error.what());
    } catch (const std::exception& error) {
        return make_answer(Status::unknown, error.what());
    }
}

}  // namespace

bool is_asked_for(const std::vector<std::string>& words) {
    const auto is_gate = [](const std::string& word) { return word == "--gate" || word.starts_with("--gate="); };
    const auto is_help = [](const std::string& word) { return word == "--help" || word == "-h"; };
    return !words.empty() && words[0] == "check" && std::ranges::any_of(words, is_gate) &&
           std::ranges::none_of(words, is_help);
}

int run_gate(const std::vector<std::string>& words) {
    BlockedSignals signals;
    const Answer answer = answer_to(words, signals);
    // A pipe that is full would block for ever.
    pollfd output{STDOUT_FILENO, POLLOUT, 0};
    if (poll(&output, 1, 50) > 0) write_all(STDOUT_FILENO, answer.line + '\n');
    return static_cast<int>(answer.status);
}

}  // namespace rollcall::gate
