#pragma once

#include "measure/check.hpp"
#include "measure/timed_loop.hpp"

namespace rollcall {

/// One lane's loop of calls that each have fresh data before them and verification after. The host queues them a batch
/// at a time, without looking at any result. It stops after a batch in which any rank's check failed, so that this is
/// soon reported.
class CheckedLoop {
public:
    /// `call` queues one call for each of the lane's ranks, which have an entry each in `checks`.
    CheckedLoop(Lane& lane, const Pace& pace, const Method& method, std::span<Check> checks, std::function<void()> call)
        : lane_(lane),
          pace_(pace),
          method_(method),
          checks_(checks),
          call_(std::move(call)),
          failed_before_(failed_checks()) {}

    static constexpr int batch_calls = 1024;
    static std::size_t marks_needed(int calls);

    void run(int calls);
    /// Also times each call, apart from what surrounds it. Returns a sample for each rank.
    std::vector<Sample> time(int calls);

private:
    std::uint64_t failed_checks() const;
    bool should_stop() const;
    void set_stage(int number);
    void inspect(int number);
    double time_call(std::size_t first_mark);

    Lane& lane_;
    Pace pace_;
    Method method_;
    std::span<Check> checks_;
    std::function<void()> call_;
    std::uint64_t failed_before_;
};

}  // namespace rollcall
