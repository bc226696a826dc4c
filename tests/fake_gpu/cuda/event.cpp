#include <algorithm>
#include <atomic>
#include <chrono>

#include "common/handles.hpp"
#include "cuda/clock.hpp"
#include "cuda/device.hpp"
#include "cuda/errors.hpp"
#include "cuda/stream.hpp"

namespace fake_gpu {
namespace {

struct EventTime {
    std::chrono::steady_clock::time_point real;
    StreamClock stream;
    std::atomic<bool> is_reached = false;  ///< for other streams, whose waits do not show the host that it is
};

struct Event {
    static constexpr const char* kind = "event";
    static constexpr cudaError_t unknown_handle = cudaErrorInvalidResourceHandle;

    int device = 0;
    std::shared_ptr<Stream> stream;  ///< of the latest record
    std::uint64_t position = 0;
    bool virtual_time = false;
    std::shared_ptr<EventTime> time;  ///< shared with the stream's task, which may outlive the event
};

const EventTime& time_of(const Event& event) {
    require(event.stream != nullptr, cudaErrorInvalidResourceHandle, "the event was never recorded");
    require(event.stream->seen_at(event.position), cudaErrorNotReady,
            "the event is read before a query or a wait has shown it complete");
    return *event.time;
}

/// A GPU's times do not depend on how the host schedules threads, so the real clock is read only where there is no
/// model.
Duration time_between(const Event& first, const Event& last) {
    const EventTime& end = time_of(last);
    const EventTime& start = time_of(first);
    const bool share_stream = first.stream == last.stream;
    require(!first.virtual_time || share_stream, cudaErrorInvalidResourceHandle,
            "the events are on two streams, whose virtual clocks are unrelated");
    const Duration modelled = end.stream.modelled - start.stream.modelled;
    const bool is_modelled =
        share_stream && modelled != Duration::zero() && end.stream.unmodelled_calls == start.stream.unmodelled_calls;
    return first.virtual_time || is_modelled ? modelled : Duration(end.real - start.real);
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
        event->time = std::make_shared<EventTime>();
        event->virtual_time = virtual_clock();
        event->position = stream->enqueue([time = event->time] {
            time->real = std::chrono::steady_clock::now();
            time->stream = clock_of_this_stream();
            time->is_reached = true;
            time->is_reached.notify_all();
        });
    });
}

// The stream waits for the event's latest record at the time of this call, and for nothing if it has none. The event
// may be of another device.
cudaError_t cudaStreamWaitEvent(cudaStream_t stream_handle, cudaEvent_t handle, unsigned flags) {
    return cuda_call(__func__, [&] {
        const auto event = handles<Event>().at(handle);
        const auto stream = stream_for_work(stream_handle);
        require(flags == 0, cudaErrorInvalidValue, "the stand-in takes no flags, but got {}", flags);
        require_stream_not_capturing(*stream, "waiting for an event");
        trace("cudaStreamWaitEvent device={} {}", stream->device(), stream->trace_keys());
        if (!event->stream) return;
        stream->enqueue([time = event->time, is_virtual = event->virtual_time] {
            time->is_reached.wait(false);
            Duration& modelled = clock_of_this_stream().modelled;
            if (is_virtual) {
                modelled = std::max(modelled, time->stream.modelled);
            } else {
                ++clock_of_this_stream().unmodelled_calls;
            }
        });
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
        const std::chrono::duration<double, std::milli> elapsed = time_between(*first, *last);
        *milliseconds = static_cast<float>(elapsed.count());
    });
}
