#include "control/thread_team.hpp"

namespace rollcall {

ThreadTeam::ThreadTeam(ControlPlane& control, int threads, std::function<void(const Failure&)> fail)
    : control_(control), size_(threads), fail_(std::move(fail)), barrier_(threads) {
    run_or_fail([&] {
        for (int thread = 1; thread < threads; ++thread) threads_.emplace_back([this, thread] { worker_loop(thread); });
    });
}

ThreadTeam::~ThreadTeam() {
    work_ = nullptr;
    barrier_.arrive_and_wait();
}

void ThreadTeam::run(const std::function<void(int)>& work) {
    if (size_ == 1) return work(0);
    work_ = &work;
    barrier_.arrive_and_wait();
    run_or_fail([&] { work(0); });
    barrier_.arrive_and_wait();
}

void ThreadTeam::barrier(int thread) {
    if (size_ > 1) barrier_.arrive_and_wait();
    if (thread == 0) control_.barrier();
    if (size_ > 1) barrier_.arrive_and_wait();
}

void ThreadTeam::worker_loop(int thread) {
    for (barrier_.arrive_and_wait(); work_ != nullptr; barrier_.arrive_and_wait()) {
        run_or_fail([&] { (*work_)(thread); });
        barrier_.arrive_and_wait();
    }
}

void ThreadTeam::run_or_fail(const std::function<void()>& step) const {
    try {
        step();
    } catch (const Failure& failure) {
        fail_(failure);
    } catch (const std::exception& error) {
        fail_(Failure(error.what()));
    }
}

}  // namespace rollcall
