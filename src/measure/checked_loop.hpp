#pragma once

#include "measure/check.hpp"
#include "measure/timed_loop.hpp"

namespace rollcall {

/// One lane's loop of calls that each have fresh data before them and verification after. The host queues them all
/// without looking at any result.
class CheckedLoop {
public:
    /// `call` queues one call for each of the lane's ranks, which have an entry each in `checks`.
    CheckedLoop(Lane& lane, const Pace& pace, const Method& method, std::span<Check> checks, std::function<void()> call)
        : lane_(lane), pace_(pace), method_(method), checks_(checks), call_(std::move(call)) {}

    static std::size_t marks_needed(int calls);

    void run(int calls);
    /// Also times each call, apart from what surrounds it. Returns a sample for each rank.
    std::vector<Sample> time(int calls);

private:
    void set_stage(int number);
    void inspect(int number);
    double time_call(std::size_t first_mark);

    Lane& lane_;
    Pace pace_;
    Method method_;
    std::span<Check> checks_;
    std::function<void()> call_;
};

}  // namespace rollcall
