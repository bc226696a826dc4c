#pragma once

#include <csignal>
#include <functional>
#include <string>
#include <string_view>

#include "core/write_all.hpp"

namespace rollcall {

/// Neither end is inherited, unless it is made a child's own input or output.
class Pipe {
public:
    /// Throws std::system_error.
    Pipe();
    ~Pipe();
    Pipe(const Pipe&) = delete;
    Pipe& operator=(const Pipe&) = delete;

    int write_end() const { return ends_[1]; }
    int read_end() const { return ends_[0]; }  ///< -1 once all has been read
    void close_write_end();

    /// Passes to `take` the complete lines that have arrived, and at the end of input the rest. It does not wait, and
    /// reads at most one block, so that heavy output cannot delay the caller. Returns whether it read anything.
    bool read_lines(const std::function<void(std::string_view)>& take);

private:
    int ends_[2] = {-1, -1};
    std::string unfinished_;
};

/// Blocks SIGINT, SIGTERM and SIGHUP while it exists, so that the caller can poll for them. SIGPIPE is ignored.
class BlockedSignals {
public:
    BlockedSignals();
    ~BlockedSignals();
    BlockedSignals(const BlockedSignals&) = delete;
    BlockedSignals& operator=(const BlockedSignals&) = delete;

    /// The next pending signal, or 0.
    int next();
    /// The first signal that arrived, or 0.
    int first();

private:
    sigset_t blocked_{};
    sigset_t before_{};
    int first_ = 0;
};

}  // namespace rollcall
