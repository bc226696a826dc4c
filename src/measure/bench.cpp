#include "measure/bench.hpp"

#include <algorithm>
#include <utility>

#include "kernels/noise.hpp"

namespace rollcall {

Bench::Bench(Lane& lane, const Pace& pace, const Plan& plan, const BufferBytes& capacity, const MeterOptions& options)
    : lane_(lane), pace_(pace), plan_(plan), capacity_(capacity), options_(options) {
    for (int local = 0; local < std::ssize(lane.places()); ++local)
        allocations_.push_back(lane.allocate(local, capacity));
    lane.reserve_marks(TimedLoop::marks_needed(plan.method, options.iterations));
}

void Bench::prepare(const Point& point, bool in_place) {
    point_ = point;
    const std::uint64_t skew = plan_.method.misalignment * bytes_of(point.arithmetic.type);
    std::vector<Call> calls;
    for (const Place& place : lane_.places()) {
        const int local = static_cast<int>(seats_.size());
        calls.push_back(plan_.call(point, in_place, place.members));
        buffers_.push_back({allocations_[local][0] + skew, allocations_[local][1] + skew});
        seats_.push_back({local, place, calls.back(), buffers_.back()});
    }
    operation_ = lane_.prepare(calls);
    if (in_place && plan_.collective->stages_in_place && !plan_.times_staging) {
        for (Call& call : calls) call.in_place = false;
        unstaged_ = lane_.prepare(calls);
    }

    const BufferBytes room{capacity_[0] - skew, capacity_[1] - skew};
    std::vector<Walk> walks;
    for (const Seat& seat : seats_) {
        walks.emplace_back(seat.buffers, buffer_bytes(seat.call), room);
        set_stage(lane_, seat, pattern_for(seat, -1));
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
    for (int check = 0; check < options_.checks; ++check) {
        pace_.begin_iteration(check + 1);
        for (const Seat& seat : seats_) set_stage(lane_, seat, pattern_for(seat, check));
        if (graph_) {
            graph_->launch();
        } else {
            operation_->enqueue(buffers_);
        }
        for (const Seat& seat : seats_) {
            const Mismatch mismatch = inspect(lane_, seat, pattern_for(seat, check));
            Mismatch& found = samples_[seat.local].mismatch;
            if (found.wrong == 0) {
                found = mismatch;
            } else {
                found.wrong += mismatch.wrong;
            }
        }
    }
}

std::vector<Sample> Bench::finish() {
    graph_.reset();
    loop_.reset();
    unstaged_.reset();
    operation_.reset();
    seats_.clear();
    buffers_.clear();
    return std::exchange(samples_, {});
}

// It depends on nothing that ran before, so a run of this one point, with the cycle added to --seed, sees the same
// data.
kernels::Pattern Bench::pattern_for(const Seat& seat, int check) const {
    const Call& call = seat.call;
    std::uint64_t seed = kernels::stir(options_.seed + point_.cycle, point_.bytes);
    for (const int part : {static_cast<int>(call.type), static_cast<int>(call.op), call.root, int{call.in_place},
                           seat.place.group, check}) {
        seed = kernels::stir(seed, part);
    }
    return kernels::make_pattern(call.type, call.op, call.ranks, seed);
}

}  // namespace rollcall
