#include <chrono>

#include "common/handles.hpp"
#include "cuda/device.hpp"
#include "cuda/errors.hpp"
#include "cuda/stream.hpp"

namespace fake_gpu {
namespace {

using Clock = std::chrono::steady_clock;

struct Event {
    static constexpr const char* kind = "event";
    static constexpr cudaError_t unknown_handle = cudaErrorInvalidResourceHandle;

    int device = 0;
    std::shared_ptr<Stream> stream;  ///< of the latest record
    std::uint64_t position = 0;
    bool virtual_time = false;
    std::shared_ptr<Clock::time_point> time;  ///< shared with the stream's task, which may outlive the event
};

Clock::time_point time_of(const Event& event) {
    require(event.stream != nullptr, cudaErrorInvalidResourceHandle, "the event was never recorded");
    require(event.stream->seen_at(event.position), cudaErrorNotReady,
            "the event is read before a query or a wait has shown it complete");
    return *event.time;
}

}  // namespace
}  // namespace fake_gpu

using namespace fake_gpu;

cudaError_t cudaEventCreate(cudaEvent_t* handle) {
    return cuda_call(__func__, [&] {
        const auto event = std::make_shared<Event>(Event{.device = current_device()});
        trace("cudaEventCreate device={}", event->device);
        *handle = reinterpret_cast<cudaEvent_t>(event.get());
        handles<Event>().add(*handle, event);
    });
}

cudaError_t cudaEventDestroy(cudaEvent_t handle) {
    return cuda_call(__func__, [&] {
        const auto event = handles<Event>().take(handle);
        trace("cudaEventDestroy device={}", event->device);
    });
}

cudaError_t cudaEventRecord(cudaEvent_t handle, cudaStream_t stream_handle) {
    return cuda_call(__func__, [&] {
        const auto event = handles<Event>().at(handle);
        const auto stream = stream_for_work(stream_handle);
        require(event->device == stream->device(), cudaErrorInvalidResourceHandle,
                "the event belongs to device {}, but the stream to device {}", event->device, stream->device());
        require_stream_not_capturing(*stream, "recording a timing event");
        trace("cudaEventRecord device={} {}", event->device, stream->trace_keys());
        event->stream = stream;
        event->time = std::make_shared<Clock::time_point>();
        event->virtual_time = virtual_clock();
        const auto* source = event->virtual_time ? &stream->virtual_time() : nullptr;
        event->position = stream->enqueue(
            [time = event->time, source] { *time = source != nullptr ? Clock::time_point(*source) : Clock::now(); });
    });
}

cudaError_t cudaEventQuery(cudaEvent_t handle) {
    bool ready = true;
    const auto error = cuda_call(__func__, [&] {
        const auto event = handles<Event>().at(handle);
        require_thread_not_capturing();
        ready = !event->stream || event->stream->poll(event->position);
        if (ready) trace("cudaEventQuery device={}", event->device);
    });
    return ready ? error : cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
    return cuda_call(__func__, [&] {
        const auto first = handles<Event>().at(start);
        const auto last = handles<Event>().at(end);
        require(first->device == last->device, cudaErrorInvalidResourceHandle, "the events belong to devices {} and {}",
                first->device, last->device);
        const std::chrono::duration<double, std::milli> elapsed = time_of(*last) - time_of(*first);
        require(!first->virtual_time || first->stream == last->stream, cudaErrorInvalidResourceHandle,
                "the events are on two streams, whose virtual clocks are unrelated");
        *milliseconds = static_cast<float>(elapsed.count());
    });
}
