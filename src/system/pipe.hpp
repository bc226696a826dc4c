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

    /// Hands over, without waiting, whole lines with their endings, and at the end what is left. A bounded number, so
    /// that a flood cannot keep the caller from its deadlines. Returns whether anything had come.
    bool read_lines(const std::function<void(std::string_view)>& take);

private:
    int ends_[2] = {-1, -1};
    std::string unfinished_;
};

/// While it lives, SIGINT, SIGTERM and SIGHUP wait to be asked for, and a reader that has gone ends nothing.
class BlockedSignals {
public:
    BlockedSignals();
    ~BlockedSignals();
    BlockedSignals(const BlockedSignals&) = delete;
    BlockedSignals& operator=(const BlockedSignals&) = delete;

    /// A signal that has come and was not asked for yet, or 0.
    int next();
    /// The first that came, or 0.
    int first();

private:
    sigset_t blocked_{};
    sigset_t before_{};
    int first_ = 0;
};

}  // namespace rollcall
