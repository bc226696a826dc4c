#include "measure/timed_loop.hpp"

#include <algorithm>

#include "core/stopwatch.hpp"

namespace rollcall {

TimedLoop::TimedLoop(Communicator& communicator, Operation& operation, const ThreadSync& thread_sync,
                     const Method& method, std::vector<Slots> slots)
    : communicator_(communicator),
      operation_(operation),
      thread_sync_(thread_sync),
      method_(method),
      slots_(std::move(slots)),
      call_group_(slots_.size() * method.aggregated) {}

std::size_t TimedLoop::events_needed(const Method& method, int iterations) {
    return method.keeps_iterations() && method.blocking != Method::untimed_barrier ? std::size_t{1} + iterations : 2;
}

void TimedLoop::for_each_call_group(const Batch& batch, const auto& visit) {
    const std::span call_group(call_group_.data(),
                               slots_.size() * std::min<std::int64_t>(method_.aggregated, batch.calls));
    std::int64_t iteration = batch.first / method_.aggregated;
    for (std::int64_t call = 0; call < batch.calls;) {
        thread_sync_.begin_iteration(++iteration);
        for (auto buffers = call_group.begin(); buffers != call_group.end(); ++call) {
            for (const Slots& slots : slots_) *buffers++ = slots.at(call);
        }
        visit(call_group);
    }
}

void TimedLoop::enqueue(const Batch& batch) {
    for_each_call_group(batch, [&](std::span<const Buffers> call_group) { operation_.enqueue(call_group); });
}

void TimedLoop::enqueue_one_call() {
    std::ranges::transform(slots_, call_group_.begin(), [](const Slots& slots) { return slots.at(0); });
    operation_.enqueue({call_group_.data(), slots_.size()});
}

std::vector<Sample> TimedLoop::time(const Batch& batch) {
    if (method_.blocking != Method::untimed_barrier) return time_as_one_span(batch);
    if (!communicator_.queues_work()) return {time_blocking_calls(batch)};
    return time_between_barriers(batch);
}

std::vector<Sample> TimedLoop::time(Graph& graph, int first_launch, int launches) {
    start_together();
    record_events(communicator_.streams(), 0);
    const Stopwatch host;
    for (int launch = 0; launch < launches; ++launch) {
        thread_sync_.begin_iteration(first_launch + launch + 1);
        graph.launch();
    }
    const double cpu_us = host.elapsed_us();
    record_events(communicator_.streams(), 1);
    return samples_of_span(1, cpu_us);
}

void TimedLoop::start_together() {
    thread_sync_.barrier();
    communicator_.align();
    if (method_.blocking != 0) communicator_.wait();  // otherwise the first timed wait would include the alignment
}

std::vector<Sample> TimedLoop::time_as_one_span(const Batch& batch) {
    std::size_t last_event = 0;
    start_together();
    record_events(communicator_.streams(), 0);
    const Stopwatch host;
    for_each_call_group(batch, [&](std::span<const Buffers> call_group) {
        operation_.enqueue(call_group);
        if (method_.blocking != 0) communicator_.wait();
        if (method_.blocking == Method::wait_and_barrier) thread_sync_.barrier();
        if (method_.keeps_iterations()) record_events(communicator_.streams(), ++last_event);
    });
    const double cpu_us = host.elapsed_us();
    if (!method_.keeps_iterations()) record_events(communicator_.streams(), ++last_event);

    std::vector<Sample> samples = samples_of_span(last_event, cpu_us);
    for (int local = 0; method_.keeps_iterations() && local < std::ssize(samples); ++local) {
        for (std::size_t event = 0; event < last_event; ++event)
            samples[local].iteration_times_us.push_back(communicator_.stream(local).elapsed_us(event, event + 1));
    }
    return samples;
}

std::vector<Sample> TimedLoop::time_between_barriers(const Batch& batch) {
    std::vector<Sample> samples(slots_.size());
    for_each_call_group(batch, [&](std::span<const Buffers> call_group) {
        start_together();
        const Stopwatch host;
        operation_.enqueue_between_events(communicator_.streams(), call_group);
        communicator_.wait();
        const double cpu_us = host.elapsed_us();
        for (int local = 0; local < std::ssize(samples); ++local) {
            const double time_us = communicator_.stream(local).elapsed_us(0, 1);
            samples[local].time_us += time_us;
            samples[local].cpu_time_us += cpu_us;
            if (method_.keeps_iterations()) samples[local].iteration_times_us.push_back(time_us);
        }
    });
    return samples;
}

// For a communicator whose calls block. It has one rank, and its events read the host's clock. Work between timed calls
// raises the latency of small messages, so this loop does the minimum.
Sample TimedLoop::time_blocking_calls(const Batch& batch) {
    Sample sample;
    const bool keeps = method_.keeps_iterations();
    sample.iteration_times_us.reserve(keeps ? batch.calls / method_.aggregated : 0);
    for_each_call_group(batch, [&](std::span<const Buffers> call_group) {
        thread_sync_.barrier();
        operation_.enqueue_between_events(communicator_.streams(), call_group);
        const double time_us = communicator_.stream(0).elapsed_us(0, 1);
        sample.time_us += time_us;
        if (keeps) sample.iteration_times_us.push_back(time_us);
    });
    sample.cpu_time_us = sample.time_us;
    return sample;
}

std::vector<Sample> TimedLoop::samples_of_span(std::size_t last_event, double cpu_us) {
    communicator_.wait();
    std::vector<Sample> samples(slots_.size());
    for (int local = 0; local < std::ssize(samples); ++local)
        samples[local] = {communicator_.stream(local).elapsed_us(0, last_event), cpu_us};
    return samples;
}

}  // namespace rollcall
