#pragma once

#include <barrier>
#include <functional>
#include <thread>
#include <vector>

#include "control/control_plane.hpp"
#include "core/errors.hpp"

namespace rollcall {

/// The threads of a process that drive its ranks, numbered from 0. Thread 0 is the calling thread, and only it uses the
/// control plane.
class ThreadTeam {
public:
    /// `fail` must end the job and not return: when one thread throws, the others may be waiting for it in a call.
    ThreadTeam(ControlPlane& control, int threads, std::function<void(const Failure&)> fail);
    ~ThreadTeam();
    ThreadTeam(const ThreadTeam&) = delete;
    ThreadTeam& operator=(const ThreadTeam&) = delete;

    int size() const { return size_; }

    /// Runs `work` on every thread, and returns when all have finished.
    void run(const std::function<void(int thread)>& work);

    /// A barrier across every thread of every process. Call it from inside `run`.
    void barrier(int thread);

private:
    void worker_loop(int thread);
    void run_or_fail(const std::function<void()>& step) const;

    ControlPlane& control_;
    int size_;
    std::function<void(const Failure&)> fail_;
    std::barrier<> barrier_;
    const std::function<void(int)>* work_ = nullptr;  ///< null tells the threads to end
    std::vector<std::jthread> threads_;
};

}  // namespace rollcall
