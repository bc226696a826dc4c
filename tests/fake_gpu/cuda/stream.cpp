#include "cuda/stream.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <chrono>

#include "common/handles.hpp"
#include "cuda/device.hpp"
#include "cuda/errors.hpp"

namespace fake_gpu {
namespace {

constexpr std::chrono::microseconds poll_nap{500};

class DefaultStreams {
public:
    std::shared_ptr<Stream> get(int device) {
        const std::scoped_lock lock(mutex_);
        auto& stream = streams_[device];
        if (!stream) stream = std::make_shared<Stream>(device);
        return stream;
    }

    std::shared_ptr<Stream> if_used(int device) {
        const std::scoped_lock lock(mutex_);
        return streams_[device];
    }

private:
    std::mutex mutex_;
    std::map<int, std::shared_ptr<Stream>> streams_;
};

}  // namespace

Stream::Stream(int device) : device_(device), worker_([this] { work(); }) {}

Stream::~Stream() {
    {
        const std::scoped_lock lock(mutex_);
        closing_ = true;
    }
    has_work_.notify_one();
    worker_.join();
}

std::uint64_t Stream::enqueue(std::function<void()> task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    has_work_.notify_one();
    return ++enqueued_;
}

std::uint64_t Stream::end() {
    const std::scoped_lock lock(mutex_);
    return enqueued_;
}

void Stream::wait_for(std::uint64_t position) {
    std::unique_lock lock(mutex_);
    progressed_.wait(lock, [&] { return done_ >= position; });
    seen_ = std::max(seen_, position);
}

bool Stream::poll(std::uint64_t position) {
    std::unique_lock lock(mutex_);
    if (!progressed_.wait_for(lock, poll_nap, [&] { return done_ >= position; })) return false;
    seen_ = std::max(seen_, position);
    return true;
}

bool Stream::seen_at(std::uint64_t position) {
    const std::scoped_lock lock(mutex_);
    return seen_ >= position;
}

void Stream::work() {
    prctl(PR_SET_TIMERSLACK, 1UL);  // the default would add 50 us to each FAKE_NCCL_DELAY_US
    std::unique_lock lock(mutex_);
    while (true) {
        has_work_.wait(lock, [&] { return closing_ || !tasks_.empty(); });
        if (tasks_.empty()) return;
        auto task = std::move(tasks_.front());
        tasks_.pop_front();
        lock.unlock();
        std::exchange(task, nullptr)();  // what the task holds is released before it counts as done
        lock.lock();
        ++done_;
        progressed_.notify_all();
    }
}

std::shared_ptr<Stream> find_stream(cudaStream_t handle, int device) {
    return handle == nullptr ? immortal<DefaultStreams>().get(device) : handles<Stream>().at(handle);
}

std::shared_ptr<Stream> stream_for_work(cudaStream_t handle) {
    const int device = current_device();
    auto stream = find_stream(handle, device);
    require(stream->device() == device, cudaErrorInvalidResourceHandle,
            "the stream belongs to device {}, but the current device is {}", stream->device(), device);
    return stream;
}

void wait_for_device(int device) {
    auto streams = handles<Stream>().all();
    streams.push_back(immortal<DefaultStreams>().if_used(device));
    for (const auto& stream : streams) {
        if (stream && stream->device() == device) stream->wait_for(stream->end());
    }
}

}  // namespace fake_gpu

using namespace fake_gpu;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* handle, unsigned flags) {
    return cuda_call(__func__, [&] {
        require(flags <= cudaStreamNonBlocking, cudaErrorInvalidValue, "unknown flags {}", flags);
        const auto stream = std::make_shared<Stream>(current_device());
        trace("cudaStreamCreateWithFlags device={} flags={}", stream->device(), flags);
        *handle = reinterpret_cast<cudaStream_t>(stream.get());
        handles<Stream>().add(*handle, stream);
    });
}

cudaError_t cudaStreamDestroy(cudaStream_t handle) {
    return cuda_call(__func__, [&] {
        const auto stream = handles<Stream>().take(handle);
        trace("cudaStreamDestroy device={}", stream->device());
        stream->wait_for(stream->end());
    });
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
    bool ready = true;
    const auto error = cuda_call(__func__, [&] {
        const auto stream = find_stream(handle, current_device());
        ready = stream->poll(stream->end());
        if (ready) trace("cudaStreamQuery device={}", stream->device());
    });
    return ready ? error : cudaErrorNotReady;
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
    return cuda_call(__func__, [&] {
        const auto stream = find_stream(handle, current_device());
        trace("cudaStreamSynchronize device={}", stream->device());
        stream->wait_for(stream->end());
    });
}
