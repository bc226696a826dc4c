#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/environment.hpp"

namespace rollcall {

using Argv = std::vector<std::string>;

struct ChildSetup {
    int out = -1;  ///< the descriptor for its standard output; -1 for this process's own
    int err = -1;
    std::string input = "/dev/null";
    std::optional<Environment> environment;
    /// A session of its own detaches it from the terminal, so that Ctrl-C does not reach it.
    bool is_detached = true;
    int orphan_signal = SIGTERM;  ///< sent to it if this thread ends first
};

/// A running program from the PATH, started with no shell. The destructor kills it.
class Child {
public:
    /// Throws std::system_error.
    Child(const Argv& argv, const ChildSetup& setup);
    ~Child();
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;

    pid_t pid() const { return pid_; }
    /// Empty while it runs; 128+n after signal n.
    std::optional<int> exit_code();
    /// Nothing happens once it has ended.
    void signal(int number);

private:
    pid_t pid_ = 0;
    std::optional<int> exit_code_;
};

struct ChildOutcome {
    std::optional<int> exit_code;  ///< 128+n after signal n; empty when it ran out of time and was ended
    std::string out;
    std::string err;
};

/// Runs a program from the PATH, with no shell and no input. Empty when there is no such program. Throws Failure.
std::optional<ChildOutcome> run_child(const Argv& argv, std::chrono::milliseconds limit,
                                      const std::optional<Environment>& environment = std::nullopt);

/// Runs the commands in parallel, each reading `input`, and passes each outcome to `take` with the command's index. A
/// command is killed when it has printed nothing for `timeout`. One that cannot start has the exit code 127. At
/// `deadline` all are killed, and no more are started. Throws Failure.
void run_children(const std::vector<Argv>& commands, std::chrono::milliseconds timeout,
                  const std::function<void(std::size_t, const ChildOutcome&)>& take,
                  const std::string& input = "/dev/null",
                  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max());

}  // namespace rollcall
