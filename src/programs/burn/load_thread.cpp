#include "programs/burn/load_thread.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace rollcall::burn {
namespace {

/// A median and its quartiles need a few samples.
constexpr std::ptrdiff_t min_turn_samples = 4;

/// The last batch may run partly without the collectives, and the first is a warm-up. Each is left out if enough
/// remain.
std::vector<double> steady_rates(const std::vector<std::vector<double>>& batches) {
    std::vector<double> rates;
    for (const std::vector<double>& batch : batches) rates.insert(rates.end(), batch.begin(), batch.end());
    const auto can_spare = [&](const auto& batch) { return std::ssize(rates) - std::ssize(batch) >= min_turn_samples; };
    if (batches.size() > 1 && can_spare(batches.back())) rates.resize(rates.size() - batches.back().size());
    if (batches.size() > 2 && can_spare(batches.front()))
        rates.erase(rates.begin(), rates.begin() + std::ssize(batches.front()));
    return rates;
}

}  // namespace

LoadThread::LoadThread(Stream& stream, Hooks hooks)
    : stream_(stream), hooks_(std::move(hooks)), thread_([this](const std::stop_token& stop) { serve(stop); }) {}

void LoadThread::start(Workload& workload, BurnRow row) {
    const std::lock_guard lock(mutex_);
    workload_ = &workload;
    row_ = std::move(row);
    batch_age_ = {};
    has_done_enough_ = is_finishing_ = has_queued_work_ = false;
    started_.notify_one();
}

void LoadThread::finish() {
    const std::lock_guard lock(mutex_);
    is_finishing_ = true;
}

bool LoadThread::has_done_enough() const {
    const std::lock_guard lock(mutex_);
    return has_done_enough_ || workload_ == nullptr;
}

std::optional<LoadThread::Batch> LoadThread::running_batch() const {
    const std::lock_guard lock(mutex_);
    if (workload_ == nullptr) return std::nullopt;
    return Batch{row_, batch_age_.elapsed_s(), has_queued_work_};
}

std::optional<LoadResult> LoadThread::take_result() {
    const std::lock_guard lock(mutex_);
    return std::exchange(result_, std::nullopt);
}

void LoadThread::serve(const std::stop_token& stop) {
    for (std::unique_lock lock(mutex_); started_.wait(lock, stop, [&] { return workload_ != nullptr; });) {
        Workload& workload = *workload_;
        const BurnRow row = row_;
        lock.unlock();
        LoadResult result;
        try {
            result = run_turn(workload, row);
        } catch (const Failure& failure) {
            return hooks_.on_failure(row, failure);
        } catch (const std::exception& error) {
            return hooks_.on_failure(row, Failure(error.what()));
        }
        lock.lock();
        result_ = std::move(result);
        workload_ = nullptr;
    }
}

LoadResult LoadThread::run_turn(Workload& workload, BurnRow row) {
    const Stopwatch clock;
    std::vector<std::vector<double>> batches;
    double operations_per_s = 0;
    do {
        if (hooks_.must_stop()) {
            batches.clear();
            break;
        }
        if (batches.empty()) workload.start();
        const Stopwatch batch_clock;
        BatchResult batch = run_batch(workload);
        operations_per_s = std::max(operations_per_s, static_cast<double>(batch.operations) / batch_clock.elapsed_s());
        batches.push_back(std::move(batch.rates));
        row.operations += batch.operations;
        row.wrong += batch.wrong;
        if (batch.wrong > 0) hooks_.on_wrong_data(row, batch.first_wrong);
    } while (begins_another_batch(workload.has_done_enough() && row.operations >= min_turn_samples));
    row.seconds = clock.elapsed_s();
    return {row, steady_rates(batches), operations_per_s};
}

BatchResult LoadThread::run_batch(Workload& workload) {
    workload.enqueue_batch();
    has_queued_work_ = true;
    while (!stream_.is_idle()) std::this_thread::sleep_for(stream_poll_period);
    return workload.finish_batch();
}

bool LoadThread::begins_another_batch(bool has_done_enough) {
    const std::lock_guard lock(mutex_);
    batch_age_ = {};
    has_done_enough_ = has_done_enough;
    return !(is_finishing_ && has_done_enough);
}

}  // namespace rollcall::burn
