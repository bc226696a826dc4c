#include "system/suspension.hpp"

#include <csignal>
#include <utility>

namespace rollcall {
namespace {

sigset_t only_sigcont() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCONT);
    return signals;
}

}  // namespace

// A blocked SIGCONT still continues the process. A handler on another thread could run too late for was_resumed.
void watch_for_resumption() {
    const sigset_t signals = only_sigcont();
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

bool was_resumed() {
    const sigset_t signals = only_sigcont();
    const timespec at_once{};
    return sigtimedwait(&signals, nullptr, &at_once) == SIGCONT;
}

RunningTime::RunningTime()
    : reader_([this](const std::stop_token& stop) {
          for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(50))) elapsed_s();
      }) {}

double RunningTime::elapsed_s() {
    constexpr double longest_gap_s = 0.5;
    const std::lock_guard lock(mutex_);
    const double gap_s = std::exchange(since_last_reading_, {}).elapsed_s();
    return elapsed_s_ += gap_s < longest_gap_s ? gap_s : 0;
}

}  // namespace rollcall
