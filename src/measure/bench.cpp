#include "measure/bench.hpp"

#include <algorithm>
#include <utility>

#include "core/stopwatch.hpp"
#include "kernels/noise.hpp"

namespace rollcall {
namespace {

// The data depends on nothing that ran before, so this one point, run with the cycle added to --seed, sees the same.
Scene scene_for(const Call& call, const Place& place, const Point& point, bool in_place, std::uint64_t run_seed) {
    std::uint64_t seed = kernels::stir(run_seed + point.cycle, point.bytes);
    for (const int part :
         {static_cast<int>(call.type), static_cast<int>(call.op), call.root, int{in_place}, place.group})
        seed = kernels::stir(seed, part);
    return {call, place.member, [call, seed](std::int64_t number) {
                return kernels::make_pattern(call.type, call.op, call.ranks, kernels::stir(seed, number));
            }};
}

}  // namespace

Bench::Bench(Lane& lane, const Pace& pace, const Plan& plan, const BufferBytes& capacity, const MeterOptions& options)
    : lane_(lane), pace_(pace), plan_(plan), options_(options), previous_row_(lane.places().size()) {
    for (int local = 0; local < std::ssize(lane.places()); ++local)
        allocations_.push_back(lane.allocate(local, capacity, Allocator::library));
    lane.reserve_marks(plan.method.checks_every
                           ? 2 * std::min(call_order(plan.method, options).iterations, most_queued_checks)
                           : TimedLoop::marks_needed(plan.method, options.iterations));
}

void Bench::prepare(const Point& point, bool in_place, std::int64_t slots) {
    const std::uint64_t skew = plan_.method.misalignment * bytes_of(point.arithmetic.type);
    std::vector<Call> calls;
    std::vector<Slots> all_slots;
    std::vector<Check> checks;
    for (const Place& place : lane_.places()) {
        const int local = static_cast<int>(calls.size());
        const Call& call = calls.emplace_back(plan_.call(point, plan_.calls_in_place(in_place), place.members));
        const Buffers start{allocations_[local][0] + skew, allocations_[local][1] + skew};
        all_slots.emplace_back(start, buffer_bytes(call), slots, options_.verifies() ? guard_bytes : 0);
        Scene scene = scene_for(call, place, point, in_place, options_.seed);
        scene.previous_row = previous_row_[local];
        checks.emplace_back(lane_, local, std::move(scene), all_slots.back());
    }
    if (options_.verifies()) {
        verifier_.emplace(lane_, std::move(checks));
    } else {
        for (Check& check : checks) check.set_stage(0, 0);
    }
    operation_ = lane_.prepare(calls);
    loop_ = std::make_unique<TimedLoop>(lane_, *operation_, pace_, plan_.method, std::move(all_slots));
    row_totals_.assign(calls.size(), {});
    timed_calls_ = calls_made_ = 0;
    lane_.wait();
}

void Bench::capture(std::int64_t calls) {
    graphs_[calls] = lane_.capture([&] { loop_->enqueue({0, calls}); });
}

void Bench::fill(std::int64_t first_call, const Batch& batch) {
    verifier_->fill(first_call + batch.first, batch.calls);
    lane_.wait();
}

void Bench::warm_up(const Batch& batch) {
    loop_->enqueue(batch);
    calls_made_ += batch.calls;
    lane_.wait();
}

void Bench::time(const Batch& batch, int first_launch, int launches) {
    batch_totals_ =
        graphs_.empty() ? loop_->time(batch) : loop_->time(*graphs_.at(batch.calls), first_launch, launches);
    calls_made_ += batch.calls * launches;
}

void Bench::verify(std::int64_t first_call, const Batch& batch) {
    verifier_->verify(first_call + batch.first, batch.calls);
    lane_.wait();
}

void Bench::check(std::int64_t first_call, const Batch& batch) {
    for (std::int64_t call = batch.first; call < batch.end(); ++call) {
        pace_.begin_iteration(call + 1);
        verifier_->fill(first_call + call, 1);
        make_one_call();
        verifier_->verify(first_call + call, 1);
    }
    lane_.wait();
}

void Bench::check_and_time(std::int64_t first_call, const Batch& batch) {
    double cpu_us = 0;
    std::size_t marks = 0;
    pace_.barrier();
    for (std::int64_t call = batch.first; call < batch.end(); ++call, marks += 2) {
        pace_.begin_iteration(call + 1);
        verifier_->fill(first_call + call, 1);
        cpu_us += time_one_call(marks);
        verifier_->verify(first_call + call, 1);
    }
    lane_.wait();
    batch_totals_.assign(row_totals_.size(), {.cpu_time_us = cpu_us});
    for (int local = 0; local < std::ssize(batch_totals_); ++local) {
        for (std::size_t mark = 0; mark < marks; mark += 2) {
            const double time_us = lane_.elapsed_us(local, mark, mark + 1);
            batch_totals_[local].time_us += time_us;
            if (plan_.method.keeps_iterations()) batch_totals_[local].iteration_times_us.push_back(time_us);
        }
    }
}

void Bench::keep_times(const Batch& batch, int launches) {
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

double Bench::slowest_us() const {
    return std::ranges::max_element(row_totals_, {}, &Sample::time_us)->time_us / static_cast<double>(timed_calls_);
}

std::vector<Sample> Bench::finish() {
    std::vector<Sample> samples = std::exchange(row_totals_, {});
    for (Sample& sample : samples) {
        sample.time_us /= static_cast<double>(timed_calls_);
        sample.cpu_time_us /= static_cast<double>(timed_calls_);
    }
    if (verifier_) {
        verifier_->conclude(samples);
        for (int local = 0; local < std::ssize(samples); ++local) previous_row_[local] = verifier_->last_call(local);
    }
    graphs_.clear();
    loop_.reset();
    operation_.reset();
    verifier_.reset();
    return samples;
}

void Bench::make_one_call() {
    graphs_.empty() ? loop_->enqueue_one_call() : graphs_.at(1)->launch();
    ++calls_made_;
}

// Ranks fill and verify at their own pace, so they line up again first: on their streams, where they have any.
double Bench::time_one_call(std::size_t first_mark) {
    const bool waits = plan_.method.blocking != 0;
    if (waits) lane_.wait();
    if (!lane_.queues_work() || (waits && plan_.method.blocking != Method::wait_only)) pace_.barrier();
    lane_.align();
    if (waits) lane_.wait();
    const Stopwatch host;
    lane_.mark(first_mark);
    make_one_call();
    lane_.mark(first_mark + 1);
    if (waits) lane_.wait();
    return host.elapsed_us();
}

}  // namespace rollcall
