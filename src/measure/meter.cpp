#include "measure/meter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <numeric>

#include "job/exchange.hpp"
#include "kernels/noise.hpp"

namespace rollcall {
namespace {

/// What one process measured.
struct Sample {
    std::vector<double> times_us;
    std::vector<Mismatch> mismatches;

    static void fields(auto& self, auto&& visit) {
        visit("times_us", self.times_us);
        visit("mismatches", self.mismatches);
    }
};

/// Successive iterations use successive slots of the buffers, so that a small size does not sit in a cache.
class Walk {
public:
    Walk(const BufferBytes& used, const BufferBytes& capacity) {
        constexpr std::uint64_t alignment = 256;
        for (std::size_t i = 0; i < used.size(); ++i) {
            strides_[i] = (used[i] + alignment - 1) / alignment * alignment;
            if (used[i] > 0) slots_ = std::min(slots_, (capacity[i] - used[i]) / strides_[i] + 1);
        }
    }

    Buffers at(const Buffers& start, std::uint64_t iteration) const {
        const std::uint64_t slot = iteration % slots_;
        return {start[0] + slot * strides_[0], start[1] + slot * strides_[1]};
    }

private:
    BufferBytes strides_{};
    std::uint64_t slots_ = ~std::uint64_t{0};
};

}  // namespace

Meter::Meter(Job& job, Progress& progress, Backend& backend, const std::vector<Rank>& own_ranks,
             const BufferBytes& capacity, const MeterOptions& options)
    : job_(job), progress_(progress), backend_(backend), capacity_(capacity), options_(options) {
    for (int local = 0; local < std::ssize(own_ranks); ++local) {
        buffers_.push_back(backend.allocate(local, capacity));
        seats_.push_back({local, own_ranks[local].rank, buffers_.back()});
    }
}

std::optional<Measurement> Meter::measure(const Point& point, const Call& call) {
    const std::uint64_t bytes = std::max<std::uint64_t>(bytes_of(call), 1);
    call_s_ *= std::max(1.0, static_cast<double>(bytes) / static_cast<double>(row_bytes_));
    row_bytes_ = bytes;
    row_name_ = describe(make_row(call, {0}, options_.average));

    begin("preparing");
    const auto operation = backend_.prepare(call);
    for (const Seat& seat : seats_) set_stage(backend_, seat, call, pattern_for(point, call, -1));
    backend_.wait();
    warm_up(*operation);
    Sample own;
    own.times_us = time_us(*operation, call);
    own.mismatches = check(*operation, point, call);

    begin("collecting the results of");
    const std::vector<Sample> samples = gather(job_, own);
    if (!job_.is_lead()) return std::nullopt;

    Sample all;
    for (const Sample& sample : samples) {
        all.times_us.insert(all.times_us.end(), sample.times_us.begin(), sample.times_us.end());
        all.mismatches.insert(all.mismatches.end(), sample.mismatches.begin(), sample.mismatches.end());
    }
    Row row = make_row(call, std::move(all.times_us), options_.average);
    if (options_.checks > 0) row.wrong = 0;
    for (const Mismatch& mismatch : all.mismatches) row.wrong += static_cast<std::int64_t>(mismatch.wrong);
    return Measurement{std::move(row), std::move(all.mismatches)};
}

void Meter::begin(std::string_view activity, int calls, bool waits_for_each) {
    constexpr double margin = 4;
    const bool is_queued = backend_.queues_work() && !waits_for_each && calls > 1;
    progress_.enter(fmt::format("{} {}", activity, row_name_), margin * call_s_ * (is_queued ? calls : 1), calls,
                    is_queued);
}

// A step of its own, so that a process that never gets here shows as behind those that wait for it.
void Meter::meet_before(std::string_view activity) {
    progress_.enter(fmt::format("waiting to begin {} {}", activity, row_name_));
    job_.barrier();
}

void Meter::warm_up(Operation& operation) {
    if (options_.warmups == 0) return;
    meet_before("warming up");
    // The run's first call goes alone: until it is done, nothing says how long a queue of them may take.
    const int alone = call_s_ == 0 && options_.warmups > 1 ? 1 : 0;
    for (const int calls : {alone, options_.warmups - alone}) {
        begin("warming up", calls);
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < calls; ++i) {
            progress_.begin_iteration(i + 1);
            operation.enqueue(buffers_);
        }
        backend_.wait();
        if (calls > 0)
            call_s_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
    }
}

std::vector<double> Meter::time_us(Operation& operation, const Call& call) {
    const Walk walk(buffer_bytes(call), capacity_);
    std::vector<Buffers> slots = buffers_;

    meet_before("timing");
    begin("timing", options_.iterations);
    std::vector<double> times = backend_.time_us([&] {
        for (int i = 0; i < options_.iterations; ++i) {
            for (std::size_t local = 0; local < slots.size(); ++local) slots[local] = walk.at(buffers_[local], i);
            progress_.begin_iteration(i + 1);
            operation.enqueue(slots);
        }
    });
    for (double& time : times) time /= options_.iterations;
    call_s_ = std::ranges::max(times) / 1e6;
    return times;
}

std::vector<Mismatch> Meter::check(Operation& operation, const Point& point, const Call& call) {
    std::vector<Mismatch> found(seats_.size());
    begin("checking", options_.checks, true);
    for (int check = 0; check < options_.checks; ++check) {
        progress_.begin_iteration(check + 1);
        const kernels::Pattern pattern = pattern_for(point, call, check);
        for (const Seat& seat : seats_) set_stage(backend_, seat, call, pattern);
        operation.enqueue(buffers_);
        for (const Seat& seat : seats_) {
            const Mismatch mismatch = inspect(backend_, seat, call, pattern);
            if (found[seat.local].wrong == 0) {
                found[seat.local] = mismatch;
            } else {
                found[seat.local].wrong += mismatch.wrong;
            }
        }
    }
    std::erase_if(found, [](const Mismatch& mismatch) { return mismatch.wrong == 0; });
    return found;
}

// It depends on nothing that ran before, so a run of this one point with the same --seed sees the same data.
kernels::Pattern Meter::pattern_for(const Point& point, const Call& call, int check) const {
    std::uint64_t seed = kernels::stir(options_.seed, point.bytes);
    for (const int part :
         {static_cast<int>(call.type), static_cast<int>(call.op), call.root, int{call.in_place}, check}) {
        seed = kernels::stir(seed, part);
    }
    return kernels::make_pattern(call.type, call.op, call.ranks, seed);
}

Row make_row(const Call& call, std::vector<double> rank_times_us, Average average) {
    const Collective& collective = *call.collective;
    const auto [min, max] = std::ranges::minmax(rank_times_us);
    const double mean = std::accumulate(rank_times_us.begin(), rank_times_us.end(), 0.0) / call.ranks;
    const double choices[] = {rank_times_us.front(), std::clamp(mean, min, max), min, max};
    const double time_us = choices[static_cast<int>(average)];
    const double algbw =
        time_us > 0 ? static_cast<double>(bytes_of(call)) * collective.alg_factor(call.ranks) / time_us / 1e3 : 0;
    return {.bytes = bytes_of(call),
            .count = call.count,
            .dtype = std::string(name_of(call.type)),
            .op = std::string(collective.reduces ? name_of(call.op) : collective.op_label),
            .root = call.root,
            .in_place = call.in_place,
            .time_us = time_us,
            .time_min_us = min,
            .time_max_us = max,
            .algbw = algbw,
            .busbw = algbw * collective.bus_factor(call.ranks),
            .staged = call.in_place && collective.stages_in_place,
            .rank_times_us = std::move(rank_times_us)};
}

}  // namespace rollcall
