#pragma once

#include <sys/types.h>

#include "programs/fabric/pair_tester.hpp"
#include "system/deadline.hpp"

namespace rollcall::fabric {

/// The only argument of this program when it is started as a Worker.
constexpr const char* worker_flag = "--as-worker";

/// Its `main`.
int serve_as_worker();

/// A process that holds one GPU and runs its Contestant. NCCL's abort can itself block, but a process can be killed.
/// It dies with the thread that started it.
class Worker {
public:
    /// Throws Failure.
    explicit Worker(const TesterConfig& config);
    /// Kills it, unless it has ended.
    ~Worker();
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;

    void assign(const StepRequest& request);
    /// Readable when there is news.
    int descriptor() const { return socket_; }
    /// Never waits. Empty while it is at work and in time. After an account that is broken off, it is of no more use.
    std::optional<StepResult> result();

    /// Asks it to release its GPU and end.
    void request_exit() const;
    bool has_ended();

private:
    void send(const std::string& message) const;
    std::string describe_exit();

    TesterConfig config_;
    pid_t pid_ = 0;
    int socket_ = -1;
    std::optional<int> status_;
    TesterStatus latest_;
    Deadline deadline_;
};

}  // namespace rollcall::fabric
