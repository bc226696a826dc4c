#include "measure/checked_loop.hpp"

#include <algorithm>

#include "core/stopwatch.hpp"

namespace rollcall {

std::size_t CheckedLoop::marks_needed(int calls) { return std::size_t{2} * std::min(calls, batch_calls); }

void CheckedLoop::run(int calls) {
    for (int number = 0; number < calls; ++number) {
        if (number > 0 && number % batch_calls == 0 && should_stop()) return;
        set_stage(number);
        call_();
        inspect(number);
    }
}

std::vector<Sample> CheckedLoop::time(int calls) {
    std::vector<Sample> samples(checks_.size());
    double cpu_us = 0;
    int done = 0;
    pace_.meet();
    do {
        std::size_t marks = 0;
        for (; done < calls && marks < marks_needed(calls); ++done, marks += 2) {
            set_stage(done);
            cpu_us += time_call(marks);
            inspect(done);
        }
        lane_.wait();
        for (int local = 0; local < std::ssize(samples); ++local) {
            for (std::size_t mark = 0; mark < marks; mark += 2) {
                const double time_us = lane_.elapsed_us(local, mark, mark + 1);
                samples[local].time_us += time_us;
                if (method_.keeps_iterations()) samples[local].iteration_times_us.push_back(time_us);
            }
        }
    } while (done < calls && !should_stop());
    for (Sample& sample : samples) {
        sample.time_us /= done;
        sample.cpu_time_us = cpu_us / done;
    }
    return samples;
}

std::uint64_t CheckedLoop::failed_checks() const {
    std::uint64_t failed = 0;
    for (int local = 0; local < std::ssize(checks_); ++local) failed += lane_.failed_checks(local);
    return failed;
}

bool CheckedLoop::should_stop() const {
    lane_.wait();
    return pace_.crew.any(pace_.thread, failed_checks() != failed_before_);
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
