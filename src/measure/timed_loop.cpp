#include "measure/timed_loop.hpp"

#include <algorithm>

#include "core/stopwatch.hpp"

namespace rollcall {

Walk::Walk(const Buffers& start, const BufferBytes& used, const BufferBytes& capacity) : start_(start) {
    constexpr std::uint64_t alignment = 256;
    for (std::size_t i = 0; i < used.size(); ++i) {
        strides_[i] = (used[i] + alignment - 1) / alignment * alignment;
        if (used[i] > 0) slots_ = std::min(slots_, (capacity[i] - used[i]) / strides_[i] + 1);
    }
}

TimedLoop::TimedLoop(Lane& lane, Operation& operation, const Pace& pace, const Method& method, std::vector<Walk> walks)
    : lane_(lane),
      operation_(operation),
      pace_(pace),
      method_(method),
      walks_(std::move(walks)),
      slots_(walks_.size() * method.aggregated) {}

std::size_t TimedLoop::marks_needed(const Method& method, int iterations) {
    return method.keeps_iterations() && method.blocking != Method::meet_untimed ? std::size_t{1} + iterations : 2;
}

void TimedLoop::enqueue(int iterations) {
    for (int i = 0; i < iterations; ++i) enqueue_iteration(i);
}

std::vector<Sample> TimedLoop::time(int iterations) {
    if (method_.blocking != Method::meet_untimed) return time_as_one_span(iterations);
    if (!lane_.queues_work()) return {time_blocking_calls(iterations)};
    return time_between_barriers(iterations);
}

std::vector<Sample> TimedLoop::time(Graph& graph, int iterations) {
    start_together();
    lane_.mark(0);
    const Stopwatch host;
    for (int launch = 0; launch < method_.graph_launches; ++launch) {
        pace_.begin_iteration(launch + 1);
        graph.launch();
    }
    const double cpu_us = host.elapsed_us();
    lane_.mark(1);
    return samples_of_span(1, cpu_us, 1.0 * method_.graph_launches * iterations * method_.aggregated);
}

void TimedLoop::enqueue_iteration(int iteration) {
    ready_iteration(iteration);
    operation_.enqueue(slots_);
}

void TimedLoop::ready_iteration(int iteration) {
    pace_.begin_iteration(iteration + 1);
    std::uint64_t call = static_cast<std::uint64_t>(iteration) * method_.aggregated;
    for (auto slot = slots_.begin(); slot != slots_.end(); ++call) {
        for (const Walk& walk : walks_) *slot++ = walk.at(call);
    }
}

void TimedLoop::start_together() {
    pace_.meet();
    lane_.align();
    if (method_.blocking != 0) lane_.wait();  // or the host's first wait would be for that too
}

std::vector<Sample> TimedLoop::time_as_one_span(int iterations) {
    std::size_t last_mark = 0;
    start_together();
    lane_.mark(0);
    const Stopwatch host;
    for (int i = 0; i < iterations; ++i) {
        enqueue_iteration(i);
        if (method_.blocking != 0) lane_.wait();
        if (method_.blocking == Method::wait_and_meet) pace_.meet();
        if (method_.keeps_iterations()) lane_.mark(++last_mark);
    }
    const double cpu_us = host.elapsed_us();
    if (!method_.keeps_iterations()) lane_.mark(++last_mark);

    std::vector<Sample> samples = samples_of_span(last_mark, cpu_us, 1.0 * iterations * method_.aggregated);
    for (int local = 0; method_.keeps_iterations() && local < std::ssize(samples); ++local) {
        for (std::size_t mark = 0; mark < last_mark; ++mark) {
            samples[local].iteration_times_us.push_back(lane_.elapsed_us(local, mark, mark + 1) / method_.aggregated);
        }
    }
    return samples;
}

std::vector<Sample> TimedLoop::time_between_barriers(int iterations) {
    std::vector<Sample> samples(walks_.size());
    for (Sample& sample : samples) sample.iteration_times_us.reserve(method_.keeps_iterations() ? iterations : 0);
    for (int i = 0; i < iterations; ++i) {
        ready_iteration(i);
        start_together();
        const Stopwatch host;
        operation_.enqueue_marked(lane_, slots_);
        lane_.wait();
        const double cpu_us = host.elapsed_us() / method_.aggregated;
        for (int local = 0; local < std::ssize(samples); ++local) {
            const double time_us = lane_.elapsed_us(local, 0, 1) / method_.aggregated;
            samples[local].time_us += time_us / iterations;
            samples[local].cpu_time_us += cpu_us / iterations;
            if (method_.keeps_iterations()) samples[local].iteration_times_us.push_back(time_us);
        }
    }
    return samples;
}

// Such a lane has one rank, nothing to wait for, and the host's clock for its own. Even work outside the span slows a
// small call, so none is done that need not be.
Sample TimedLoop::time_blocking_calls(int iterations) {
    Sample sample;
    const bool keeps = method_.keeps_iterations();
    sample.iteration_times_us.reserve(keeps ? iterations : 0);
    for (int i = 0; i < iterations; ++i) {
        ready_iteration(i);
        pace_.meet();
        operation_.enqueue_marked(lane_, slots_);
        const double time_us = lane_.elapsed_us(0, 0, 1);
        sample.time_us += time_us;
        if (keeps) sample.iteration_times_us.push_back(time_us / method_.aggregated);
    }
    sample.time_us /= 1.0 * iterations * method_.aggregated;
    sample.cpu_time_us = sample.time_us;
    return sample;
}

std::vector<Sample> TimedLoop::samples_of_span(std::size_t last_mark, double cpu_us, double calls) {
    lane_.wait();
    std::vector<Sample> samples(walks_.size());
    for (int local = 0; local < std::ssize(samples); ++local) {
        samples[local] = {lane_.elapsed_us(local, 0, last_mark) / calls, cpu_us / calls};
    }
    return samples;
}

}  // namespace rollcall
