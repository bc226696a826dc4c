#include "measure/checked_loop.hpp"

#include <algorithm>

#include "core/stopwatch.hpp"

namespace rollcall {
namespace {

/// The host waits once for so many calls, to read their clocks.
constexpr int calls_in_a_batch = 1024;

}  // namespace

std::size_t CheckedLoop::marks_needed(int calls) { return std::size_t{2} * std::min(calls, calls_in_a_batch); }

void CheckedLoop::run(int calls) {
    for (int number = 0; number < calls; ++number) {
        set_stage(number);
        call_();
        inspect(number);
    }
}

std::vector<Sample> CheckedLoop::time(int calls) {
    std::vector<Sample> samples(checks_.size());
    pace_.meet();
    for (int number = 0; number < calls;) {
        std::size_t marks = 0;
        double cpu_us = 0;
        for (; number < calls && marks < marks_needed(calls); ++number, marks += 2) {
            set_stage(number);
            cpu_us += time_call(marks);
            inspect(number);
        }
        lane_.wait();
        for (int local = 0; local < std::ssize(samples); ++local) {
            Sample& sample = samples[local];
            sample.cpu_time_us += cpu_us / calls;
            for (std::size_t mark = 0; mark < marks; mark += 2) {
                const double time_us = lane_.elapsed_us(local, mark, mark + 1);
                sample.time_us += time_us / calls;
                if (method_.keeps_iterations()) sample.iteration_times_us.push_back(time_us);
            }
        }
    }
    return samples;
}

void CheckedLoop::set_stage(int number) {
    pace_.begin_iteration(number + 1);
    for (Check& check : checks_) check.set_stage(number);
}

void CheckedLoop::inspect(int number) {
    for (Check& check : checks_) check.inspect(number);
}

// Ranks fill and verify at their own pace, so they line up again first: on their streams, where they have any.
double CheckedLoop::time_call(std::size_t first_mark) {
    const bool waits = method_.blocking != 0;
    if (waits) lane_.wait();
    if (!lane_.queues_work() || (waits && method_.blocking != Method::wait_only)) pace_.meet();
    lane_.align();
    if (waits) lane_.wait();
    const Stopwatch host;
    lane_.mark(first_mark);
    call_();
    lane_.mark(first_mark + 1);
    if (waits) lane_.wait();
    return host.elapsed_us();
}

}  // namespace rollcall
