#include "measure/thread_runner.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "kernels/hash.hpp"

namespace rollcall {
namespace {

// The data does not depend on earlier rows. A run of this point alone, with the cycle added to --seed, therefore gets
// the same data.
Expectation expectation_for(const Call& call, const CommRank& comm_rank, const Point& point, bool in_place,
                            std::uint64_t run_seed) {
    std::uint64_t seed = kernels::mix_seed(run_seed + point.cycle, point.bytes);
    for (const int part :
         {static_cast<int>(call.type), static_cast<int>(call.op), call.root, int{in_place}, comm_rank.group})
        seed = kernels::mix_seed(seed, part);
    return {call, comm_rank.member, [call, seed](std::int64_t number) {
                return kernels::make_pattern(call.type, call.op, call.ranks, kernels::mix_seed(seed, number));
            }};
}

}  // namespace

ThreadRunner::ThreadRunner(Communicator& communicator, const ThreadSync& thread_sync, const Plan& plan,
                           const BufferBytes& capacity, const MeasureOptions& options)
    : communicator_(communicator),
      thread_sync_(thread_sync),
      plan_(plan),
      options_(options),
      capacity_(capacity),
      previous_row_(communicator.comm_ranks().size()) {
    const std::size_t events = plan.method.checks_every
                                   ? 2 * std::min(call_order(plan.method, options).iterations, max_queued_calls)
                                   : TimedLoop::events_needed(plan.method, options.iterations);
    for (Stream* const stream : communicator.streams()) {
        allocations_.push_back(allocate_buffers(*stream, capacity, Allocator::library));
        stream->reserve_events(events);
    }
}

void ThreadRunner::prepare(const Point& point, bool in_place, std::int64_t slots) {
    const std::uint64_t misalignment_bytes = plan_.method.misalignment * bytes_of(point.type_and_op.type);
    std::vector<Call> calls;
    std::vector<Slots> all_slots;
    std::vector<RankVerifier> rank_verifiers;
    for (const CommRank& comm_rank : communicator_.comm_ranks()) {
        const int local = static_cast<int>(calls.size());
        const Call& call = calls.emplace_back(plan_.call(point, plan_.calls_in_place(in_place), comm_rank.members));
        const Buffers start{allocations_[local][0] + misalignment_bytes, allocations_[local][1] + misalignment_bytes};
        all_slots.emplace_back(start, buffer_bytes(call), slots, options_.verifies() ? guard_bytes : 0);
        Expectation expectation = expectation_for(call, comm_rank, point, in_place, options_.seed);
        expectation.previous_row = previous_row_[local];
        rank_verifiers.emplace_back(communicator_, local, std::move(expectation), all_slots.back());
    }
    if (options_.verifies()) {
        verifier_.emplace(communicator_, std::move(rank_verifiers));
    } else {
        for (RankVerifier& verifier : rank_verifiers) verifier.fill_buffers(0, 0);
    }
    operation_ = communicator_.prepare(calls);
    loop_ = std::make_unique<TimedLoop>(communicator_, *operation_, thread_sync_, plan_.method, std::move(all_slots));
    row_totals_.assign(calls.size(), {});
    timed_calls_ = calls_made_ = 0;
    communicator_.wait();
}

void ThreadRunner::capture(std::int64_t calls) {
    if (communicator_.streams().size() > 1)
        throw Failure(
            "a graph needs a thread for each GPU, since one thread for several can deadlock. Report this as a bug in "
            "Rollcall.");
    graphs_[calls] = communicator_.stream(0).capture([&] { loop_->enqueue({0, calls}); });
}

void ThreadRunner::fill(std::int64_t first_call, const Batch& batch) {
    verifier_->fill(first_call + batch.first, batch.calls);
    communicator_.wait();
}

void ThreadRunner::warm_up(const Batch& batch) {
    loop_->enqueue(batch);
    calls_made_ += batch.calls;
    communicator_.wait();
}

void ThreadRunner::time(const Batch& batch, int first_launch, int launches) {
    batch_totals_ =
        graphs_.empty() ? loop_->time(batch) : loop_->time(*graphs_.at(batch.calls), first_launch, launches);
    calls_made_ += batch.calls * launches;
}

void ThreadRunner::verify(std::int64_t first_call, const Batch& batch) {
    verifier_->verify(first_call + batch.first, batch.calls);
    communicator_.wait();
}

void ThreadRunner::verify_each(std::int64_t first_call, const Batch& batch) {
    for (std::int64_t call = batch.first; call < batch.end(); ++call) {
        thread_sync_.begin_iteration(call + 1);
        verifier_->fill(first_call + call, 1);
        make_one_call();
        verifier_->verify(first_call + call, 1);
    }
    communicator_.wait();
}

void ThreadRunner::time_and_verify_each(std::int64_t first_call, const Batch& batch) {
    double cpu_us = 0;
    std::size_t events = 0;
    thread_sync_.barrier();
    for (std::int64_t call = batch.first; call < batch.end(); ++call, events += 2) {
        thread_sync_.begin_iteration(call + 1);
        verifier_->fill(first_call + call, 1);
        cpu_us += time_one_call(events);
        verifier_->verify(first_call + call, 1);
    }
    communicator_.wait();
    batch_totals_.assign(row_totals_.size(), {.cpu_time_us = cpu_us});
    for (int local = 0; local < std::ssize(batch_totals_); ++local) {
        for (std::size_t event = 0; event < events; event += 2) {
            const double time_us = communicator_.stream(local).elapsed_us(event, event + 1);
            batch_totals_[local].time_us += time_us;
            if (plan_.method.keeps_iterations()) batch_totals_[local].iteration_times_us.push_back(time_us);
        }
    }
}

void ThreadRunner::keep_times(const Batch& batch, int launches) {
    const bool continues_an_iteration = batch.first % plan_.method.aggregated != 0;
    for (std::size_t local = 0; local < row_totals_.size(); ++local) {
        Sample& total = row_totals_[local];
        total.time_us += batch_totals_[local].time_us;
        total.cpu_time_us += batch_totals_[local].cpu_time_us;
        for (const double time_us : batch_totals_[local].iteration_times_us) {
            if (!continues_an_iteration) total.iteration_times_us.push_back(0);
            total.iteration_times_us.back() += time_us / plan_.method.aggregated;
        }
    }
    timed_calls_ += batch.calls * launches;
}

double ThreadRunner::slowest_us() const {
    return std::ranges::max_element(row_totals_, {}, &Sample::time_us)->time_us / static_cast<double>(timed_calls_);
}

std::vector<Sample> ThreadRunner::finish() {
    std::vector<Sample> samples = std::exchange(row_totals_, {});
    for (Sample& sample : samples) {
        sample.time_us /= static_cast<double>(timed_calls_);
        sample.cpu_time_us /= static_cast<double>(timed_calls_);
    }
    if (verifier_) {
        verifier_->finish(samples);
        for (int local = 0; local < std::ssize(samples); ++local) previous_row_[local] = verifier_->last_call(local);
    }
    graphs_.clear();
    loop_.reset();
    operation_.reset();
    verifier_.reset();
    return samples;
}

void ThreadRunner::make_one_call() {
    graphs_.empty() ? loop_->enqueue_one_call() : graphs_.at(1)->launch();
    ++calls_made_;
}

// The ranks take different times to fill and verify, so they are synchronised before the call. On GPUs that happens on
// the streams.
double ThreadRunner::time_one_call(std::size_t first_event) {
    const bool waits = plan_.method.blocking != 0;
    if (waits) communicator_.wait();
    if (!communicator_.queues_work() || (waits && plan_.method.blocking != Method::wait_only)) thread_sync_.barrier();
    communicator_.align();
    if (waits) communicator_.wait();
    const Stopwatch host;
    record_events(communicator_.streams(), first_event);
    make_one_call();
    record_events(communicator_.streams(), first_event + 1);
    if (waits) communicator_.wait();
    return host.elapsed_us();
}

}  // namespace rollcall
