#pragma once

#include "backends/backend.hpp"
#include "job/crew.hpp"
#include "job/progress.hpp"
#include "measure/rows.hpp"

namespace rollcall {

/// How one thread keeps in step with the job. Thread 0 speaks for the process to the watchdog.
struct Pace {
    Crew& crew;
    int thread;
    Progress& progress;

    void meet() const { crew.meet(thread); }
    void begin_iteration(int number) const {
        if (thread == 0) progress.begin_iteration(number);
    }
};

/// Successive calls use successive slots of a rank's buffers, so that a small size does not sit in a cache.
class Walk {
public:
    Walk(const Buffers& start, const BufferBytes& used, const BufferBytes& capacity);

    Buffers at(std::uint64_t call) const {
        const std::uint64_t slot = call % slots_;
        return {start_[0] + slot * strides_[0], start_[1] + slot * strides_[1]};
    }

private:
    Buffers start_;
    BufferBytes strides_{};
    std::uint64_t slots_ = ~std::uint64_t{0};
};

/// One lane's loop of calls, in each of the method's ways of timing it.
class TimedLoop {
public:
    TimedLoop(Lane& lane, Operation& operation, const Pace& pace, const Method& method, std::vector<Walk> walks);

    static std::size_t marks_needed(const Method& method, int iterations);

    /// Just the calls: no clock, no wait.
    void enqueue(int iterations);

    /// Both return a sample for each rank. `graph` holds what `enqueue(iterations)` queued.
    std::vector<Sample> time(int iterations);
    std::vector<Sample> time(Graph& graph, int iterations);

private:
    void enqueue_iteration(int iteration);
    void ready_iteration(int iteration);
    void start_together();
    std::vector<Sample> time_as_one_span(int iterations);
    std::vector<Sample> time_between_barriers(int iterations);
    Sample time_blocking_calls(int iterations);
    std::vector<Sample> samples_of_span(std::size_t last_mark, double cpu_us, double calls);

    Lane& lane_;
    Operation& operation_;
    Pace pace_;
    Method method_;
    std::vector<Walk> walks_;
    std::vector<Buffers> slots_;
};

}  // namespace rollcall
