#include "system/child.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <list>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

#include "core/errors.hpp"
#include "system/pipe.hpp"

namespace rollcall {
namespace {

std::string cannot_run(const std::string& program, int error) {
    return fmt::format("cannot run {} ({}).", program, std::generic_category().message(error));
}

/// A file with no name. Unlike a pipe it never fills, and a grandchild that keeps it open blocks nobody.
class Capture {
public:
    explicit Capture(const std::string& program) : file_(std::tmpfile()) {
        if (!file_) throw Failure(cannot_run(program, errno));
        fcntl(descriptor(), F_SETFD, FD_CLOEXEC);
    }

    int descriptor() const { return fileno(file_.get()); }
    off_t size() const { return lseek(descriptor(), 0, SEEK_CUR); }

    std::string text() const {
        std::string text;
        char block[1 << 16];
        for (ssize_t got = 0; (got = pread(descriptor(), block, sizeof block, std::ssize(text))) > 0;)
            text.append(block, got);
        return text;
    }

private:
    struct Close {
        void operator()(std::FILE* file) const { std::fclose(file); }
    };
    std::unique_ptr<std::FILE, Close> file_;
};

/// A child whose output is kept.
struct CapturedChild {
    CapturedChild(const Argv& argv, ChildSetup setup)
        : out(argv.front()), err(argv.front()), child(argv, with_captures(std::move(setup))) {}

    ChildSetup with_captures(ChildSetup setup) const {
        setup.out = out.descriptor();
        setup.err = err.descriptor();
        return setup;
    }

    bool is_over(std::chrono::milliseconds limit) {
        return child.exit_code() || std::chrono::steady_clock::now() >= since + limit;
    }

    ChildOutcome outcome() { return {child.exit_code(), out.text(), err.text()}; }

    Capture out;
    Capture err;
    Child child;
    std::chrono::steady_clock::time_point since = std::chrono::steady_clock::now();
    off_t printed = 0;
    std::size_t index = 0;
};

std::vector<char*> pointers_to(const Argv& argv) {
    std::vector<char*> pointers(argv.size() + 1);
    for (std::size_t i = 0; i < argv.size(); ++i) pointers[i] = const_cast<char*>(argv[i].c_str());
    return pointers;
}

/// Returns only if it fails.
void exec_child(const ChildSetup& setup, pid_t parent, char** arguments, char** variables) {
    if (setup.is_detached) setsid();
    prctl(PR_SET_PDEATHSIG, setup.orphan_signal);
    if (getppid() != parent) return;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    std::signal(SIGTERM, SIG_DFL);
    if (setup.out >= 0) dup2(setup.out, STDOUT_FILENO);
    if (setup.err >= 0) dup2(setup.err, STDERR_FILENO);
    const int input = open(setup.input.c_str(), O_RDONLY);
    if (input < 0) return;
    if (input != STDIN_FILENO) {
        dup2(input, STDIN_FILENO);
        close(input);
    }
    if (setup.environment) environ = variables;  // execvpe would search this process's PATH
    execvp(arguments[0], arguments);
}

constexpr std::chrono::milliseconds poll_period{5};

}  // namespace

Child::Child(const Argv& argv, const ChildSetup& setup) {
    Argv assignments;
    for (const auto& [name, value] : setup.environment.value_or(Environment{}))
        assignments.push_back(fmt::format("{}={}", name, value));
    std::vector<char*> arguments = pointers_to(argv);
    std::vector<char*> variables = pointers_to(assignments);

    // A parent that ignores this signal passes that on, and the exit code would then be lost.
    std::signal(SIGCHLD, SIG_DFL);
    Pipe failure;
    const pid_t parent = getpid();
    pid_ = fork();
    if (pid_ < 0) throw std::system_error(errno, std::generic_category());
    if (pid_ == 0) {
        exec_child(setup, parent, arguments.data(), variables.data());
        const int error = errno;
        _exit(write(failure.write_end(), &error, sizeof error) > 0 ? 127 : 126);
    }
    failure.close_write_end();
    int error = 0;
    if (TEMP_FAILURE_RETRY(read(failure.read_end(), &error, sizeof error)) <= 0) return;
    waitpid(pid_, nullptr, 0);
    throw std::system_error(error, std::generic_category());
}

Child::~Child() {
    signal(SIGKILL);
    // Not for ever: a process that is stuck in a driver cannot be killed.
    for (int tries = 0; tries < 400 && !exit_code(); ++tries) std::this_thread::sleep_for(poll_period);
}

std::optional<int> Child::exit_code() {
    int status = 0;
    if (!exit_code_ && waitpid(pid_, &status, WNOHANG) > 0) {
        exit_code_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return exit_code_;
}

void Child::signal(int number) {
    if (!exit_code()) kill(pid_, number);
}

std::optional<ChildOutcome> run_child(const Argv& argv, std::chrono::milliseconds limit,
                                      const std::optional<Environment>& environment) {
    try {
        CapturedChild captured(argv, {.environment = environment, .is_detached = false});
        while (!captured.is_over(limit)) std::this_thread::sleep_for(poll_period);
        return captured.outcome();
    } catch (const std::system_error& error) {
        if (error.code().value() == ENOENT) return std::nullopt;
        throw Failure(cannot_run(argv.front(), error.code().value()));
    }
}

void run_children(const std::vector<Argv>& commands, std::chrono::milliseconds timeout,
                  const std::function<void(std::size_t, const ChildOutcome&)>& take, const std::string& input,
                  std::chrono::steady_clock::time_point deadline) {
    constexpr std::size_t most_at_once = 128;
    std::list<CapturedChild> running;
    for (std::size_t next = 0; next < commands.size() || !running.empty();) {
        const bool is_late = std::chrono::steady_clock::now() >= deadline;
        for (; is_late && next < commands.size(); ++next) take(next, {});
        for (; next < commands.size() && running.size() < most_at_once; ++next) {
            try {
                running.emplace_back(commands[next], ChildSetup{.input = input}).index = next;
            } catch (const std::system_error& error) {
                take(next, {127, "", cannot_run(commands[next].front(), error.code().value())});
            }
        }
        std::this_thread::sleep_for(poll_period);
        running.remove_if([&](CapturedChild& captured) {
            const off_t printed = captured.out.size();
            if (std::exchange(captured.printed, printed) != printed) captured.since = std::chrono::steady_clock::now();
            if (!is_late && !captured.is_over(timeout)) return false;
            take(captured.index, captured.outcome());
            return true;
        });
    }
}

}  // namespace rollcall
