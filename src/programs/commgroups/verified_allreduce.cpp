#include "programs/commgroups/verified_allreduce.hpp"

#include <fmt/format.h>

#include <numeric>

#include "core/stopwatch.hpp"
#include "kernels/hash.hpp"
#include "measure/retiming.hpp"

namespace rollcall {

VerifiedAllreduce::VerifiedAllreduce(Communicator& communicator, std::string name, std::uint64_t bytes,
                                     std::int64_t slots, std::uint64_t seed)
    : communicator_(communicator), name_(std::move(name)), seed_(seed) {
    for (const CommRank& comm_rank : communicator.comm_ranks()) {
        const int local = static_cast<int>(calls_.size());
        const BufferBytes used = buffer_bytes(calls_.emplace_back(call_for(comm_rank.members, bytes)));
        slots_.emplace_back(
            allocate_buffers(communicator.stream(local), bytes_for_slots(used, slots), Allocator::runtime), used,
            slots);
    }
    for (Stream* const stream : communicator.streams()) stream->reserve_events(2);
}

Call VerifiedAllreduce::call_for(int members, std::uint64_t bytes) {
    return float_call(collective_named("allreduce"), members, bytes);
}

std::vector<Sample> VerifiedAllreduce::time_first_call(ControlPlane& control, Progress& progress) {
    progress.enter("preparing the first call in communicator " + name_);
    prepare(false);
    series_->fill(0, 1);
    communicator_.wait();
    progress.enter("waiting to make the first call in communicator " + name_);
    control.barrier();

    progress.enter("making the first call in communicator " + name_);
    const Stopwatch clock;
    series_->enqueue(0);
    communicator_.wait();
    const std::vector<double> times_us(calls_.size(), clock.elapsed_us());
    progress.enter("verifying the first call in communicator " + name_);
    series_->verify(0, 1);
    return finish(times_us);
}

VerifiedAllreduce::LoopResult VerifiedAllreduce::time_loop(std::span<VerifiedAllreduce* const> allreduces,
                                                           int iterations, ControlPlane& control, Progress& progress) {
    constexpr double margin = 4;
    const bool overlap = allreduces.size() > 1;
    const bool queues_work = allreduces[0]->communicator_.queues_work();
    const std::int64_t slots = allreduces[0]->slots_[0].count();
    const std::string subject = overlap ? "all groups at once" : allreduces[0]->name_ + " alone";
    double extra_timeout_s = 0;
    // Each wait is a separate step, so that a hang's finding names the communicator.
    const auto wait_for = [&](VerifiedAllreduce& allreduce, std::string_view activity) {
        progress.enter(fmt::format("{} {}{}", activity, subject, overlap ? ", waiting for " + allreduce.name_ : ""),
                       extra_timeout_s);
        allreduce.communicator_.wait();
    };
    const auto run_batch = [&](std::int64_t first_call, const Batch& batch, std::string_view activity, int steps) {
        progress.enter("filling the buffers for " + subject, extra_timeout_s);
        for (VerifiedAllreduce* allreduce : allreduces) allreduce->series_->fill(first_call + batch.first, batch.calls);
        for (VerifiedAllreduce* allreduce : allreduces) allreduce->communicator_.wait();
        progress.enter(fmt::format("waiting at the barrier before {} {}", activity, subject));
        control.barrier();

        progress.enter(fmt::format("{} {}", activity, subject), extra_timeout_s, steps, queues_work);
        for (VerifiedAllreduce* allreduce : allreduces) allreduce->communicator_.align();
        for (VerifiedAllreduce* allreduce : allreduces) record_events(allreduce->communicator_.streams(), 0);
        for (std::int64_t slot = 0; slot < batch.calls; ++slot) {
            progress.begin_iteration(static_cast<int>(batch.first + slot + 1));
            for (VerifiedAllreduce* allreduce : allreduces) allreduce->series_->enqueue(slot);
        }
        for (VerifiedAllreduce* allreduce : allreduces) {
            if (!queues_work) wait_for(*allreduce, activity);
            record_events(allreduce->communicator_.streams(), 1);
        }
        for (VerifiedAllreduce* allreduce : allreduces) wait_for(*allreduce, activity);

        progress.enter("verifying " + subject, extra_timeout_s);
        for (VerifiedAllreduce* allreduce : allreduces)
            allreduce->series_->verify(first_call + batch.first, batch.calls);
        for (VerifiedAllreduce* allreduce : allreduces) allreduce->communicator_.wait();
    };

    progress.enter("preparing to time " + subject);
    for (VerifiedAllreduce* allreduce : allreduces) allreduce->prepare(overlap);
    const Stopwatch warm_up;
    run_batch(0, {0, 1}, "warming up", 0);
    extra_timeout_s = margin * warm_up.elapsed_s() * static_cast<double>(queues_work ? slots : 1);

    LoopResult result;
    std::vector<std::vector<double>> times_us(allreduces.size(), std::vector<double>(allreduces[0]->calls_.size()));
    for (Batch batch; batch.end() < iterations;) {
        batch = batch_at(batch.end(), iterations, slots);
        result.includes_suspension |= !time_without_suspension(
            control, [&] { run_batch(loop_order(iterations).first_of_launch(0), batch, "timing", iterations); });
        for (std::size_t i = 0; i < allreduces.size(); ++i) {
            for (int local = 0; local < std::ssize(times_us[i]); ++local)
                times_us[i][local] += allreduces[i]->communicator_.stream(local).elapsed_us(0, 1) / iterations;
        }
    }
    for (std::size_t i = 0; i < allreduces.size(); ++i) result.samples.push_back(allreduces[i]->finish(times_us[i]));
    return result;
}

void VerifiedAllreduce::prepare(bool overlaps) {
    seed_ = kernels::mix_seed(seed_, 1);
    std::vector<int> locals(calls_.size());
    std::iota(locals.begin(), locals.end(), 0);
    series_.emplace(communicator_, calls_, slots_, seed_,
                    overlaps ? communicator_.prepare_overlapping(locals, calls_) : communicator_.prepare(calls_));
}

std::vector<Sample> VerifiedAllreduce::finish(const std::vector<double>& times_us) {
    std::vector<Sample> samples = series_->finish();
    for (std::size_t local = 0; local < samples.size(); ++local) samples[local].time_us = times_us[local];
    calls_made_ += series_->count();
    series_.reset();
    return samples;
}

}  // namespace rollcall
