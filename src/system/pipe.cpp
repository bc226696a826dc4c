#include "system/pipe.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <system_error>
#include <utility>

namespace rollcall {

Pipe::Pipe() {
    if (pipe2(ends_, O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
}

Pipe::~Pipe() {
    close_write_end();
    if (read_end() >= 0) close(read_end());
}

void Pipe::close_write_end() {
    if (write_end() >= 0) close(std::exchange(ends_[1], -1));
}

bool Pipe::read_lines(const std::function<void(std::string_view)>& take) {
    pollfd waiting{read_end(), POLLIN, 0};
    if (read_end() < 0 || poll(&waiting, 1, 0) <= 0) return false;
    char block[1 << 16];
    const ssize_t got = TEMP_FAILURE_RETRY(read(read_end(), block, sizeof block));
    if (got > 0) unfinished_.append(block, got);
    if (got <= 0) close(std::exchange(ends_[0], -1));

    std::string_view rest = unfinished_;
    // A progress bar ends its lines with a return alone.
    for (std::size_t end = 0; (end = rest.find_first_of("\r\n")) != std::string_view::npos; rest.remove_prefix(end + 1))
        take(rest.substr(0, end + 1));
    if (!rest.empty() && (got <= 0 || rest.size() >= sizeof block)) take(std::exchange(rest, {}));
    unfinished_ = std::string(rest);
    return true;
}

BlockedSignals::BlockedSignals() {
    sigemptyset(&blocked_);
    for (const int number : {SIGINT, SIGTERM, SIGPIPE}) sigaddset(&blocked_, number);
    struct sigaction on_hang_up {};
    sigaction(SIGHUP, nullptr, &on_hang_up);
    if (on_hang_up.sa_handler != SIG_IGN) sigaddset(&blocked_, SIGHUP);  // as it is under nohup
    pthread_sigmask(SIG_BLOCK, &blocked_, &before_);
}

BlockedSignals::~BlockedSignals() {
    while (next() != 0) continue;
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

int BlockedSignals::next() {
    const timespec at_once{};
    int number = SIGPIPE;
    while (number == SIGPIPE) number = sigtimedwait(&blocked_, nullptr, &at_once);
    if (number < 0) return 0;
    if (first_ == 0) first_ = number;
    return number;
}

int BlockedSignals::first() {
    next();
    return first_;
}

}  // namespace rollcall
