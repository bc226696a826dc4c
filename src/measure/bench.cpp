#include "measure/bench.hpp"

#include <algorithm>
#include <utility>

#include "kernels/noise.hpp"

namespace rollcall {
namespace {

// The data depends on nothing that ran before, so this one point, run with the cycle added to --seed, sees the same.
Scene scene_for(const Call& call, const Place& place, const Point& point, std::uint64_t run_seed) {
    std::uint64_t seed = kernels::stir(run_seed + point.cycle, point.bytes);
    for (const int part :
         {static_cast<int>(call.type), static_cast<int>(call.op), call.root, int{call.in_place}, place.group}) {
        seed = kernels::stir(seed, part);
    }
    return {call, place.member, [call, seed](std::int64_t check) {
                return kernels::make_pattern(call.type, call.op, call.ranks, kernels::stir(seed, check));
            }};
}

}  // namespace

Bench::Bench(Lane& lane, const Pace& pace, const Plan& plan, const BufferBytes& capacity, const MeterOptions& options)
    : lane_(lane), pace_(pace), plan_(plan), capacity_(capacity), options_(options) {
    for (int local = 0; local < std::ssize(lane.places()); ++local) {
        allocations_.push_back(lane.allocate(local, {capacity[0] + 2 * guard_bytes, capacity[1] + 2 * guard_bytes}));
    }
    lane.reserve_marks(plan.method.checks_every ? CheckedLoop::marks_needed(checked_calls(plan.method, options))
                                                : TimedLoop::marks_needed(plan.method, options.iterations));
}

void Bench::prepare(const Point& point, bool in_place) {
    const std::uint64_t skew = plan_.method.misalignment * bytes_of(point.arithmetic.type);
    std::vector<Call> calls;
    std::vector<Walk> walks;
    for (const Place& place : lane_.places()) {
        const int local = static_cast<int>(calls.size());
        calls.push_back(plan_.call(point, in_place, place.members));
        buffers_.push_back({allocations_[local][0] + guard_bytes + skew, allocations_[local][1] + guard_bytes + skew});
        walks.emplace_back(buffers_.back(), buffer_bytes(calls.back()),
                           BufferBytes{capacity_[0] - skew, capacity_[1] - skew});
        checks_.emplace_back(lane_, local, scene_for(calls.back(), place, point, options_.seed), buffers_.back());
        checks_.back().set_stage(-1);
    }
    operation_ = lane_.prepare(calls);
    if (in_place && plan_.collective->stages_in_place && !plan_.times_staging) {
        for (Call& call : calls) call.in_place = false;
        unstaged_ = lane_.prepare(calls);
    }
    loop_ =
        std::make_unique<TimedLoop>(lane_, unstaged_ ? *unstaged_ : *operation_, pace_, plan_.method, std::move(walks));
    lane_.wait();
}

void Bench::warm_up(int iterations) {
    loop_->enqueue(iterations);
    lane_.wait();
}

void Bench::capture_loop() {
    graph_ = lane_.capture([&] { loop_->enqueue(options_.iterations); });
}

void Bench::time() { samples_ = graph_ ? loop_->time(*graph_, options_.iterations) : loop_->time(options_.iterations); }

double Bench::slowest_us() const { return std::ranges::max(samples_, {}, &Sample::time_us).time_us; }

void Bench::capture_check() {
    graph_ = lane_.capture([&] { operation_->enqueue(buffers_); });
}

void Bench::check() {
    CheckedLoop loop(lane_, pace_, plan_.method, checks_,
                     [&] { graph_ ? graph_->launch() : operation_->enqueue(buffers_); });
    for (Check& check : checks_) check.post_guards();
    const int calls = checked_calls(plan_.method, options_);
    if (plan_.method.checks_every) {
        samples_ = loop.time(calls);
    } else {
        loop.run(calls);
    }
    for (std::size_t local = 0; local < checks_.size(); ++local) {
        if (const auto mismatch = checks_[local].conclude()) samples_[local].mismatches = {*mismatch};
    }
}

std::vector<Sample> Bench::finish() {
    graph_.reset();
    loop_.reset();
    unstaged_.reset();
    operation_.reset();
    checks_.clear();
    buffers_.clear();
    return std::exchange(samples_, {});
}

}  // namespace rollcall
