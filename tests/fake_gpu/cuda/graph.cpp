// CUDA's functions for stream capture and graphs.

#include "common/handles.hpp"
#include "cuda/device.hpp"
#include "cuda/errors.hpp"
#include "cuda/stream.hpp"

using namespace fake_gpu;

namespace {

struct Graph {
    static constexpr const char* kind = "graph";
    static constexpr cudaError_t unknown_handle = cudaErrorInvalidValue;

    std::shared_ptr<const Recording> recording;
};

struct Executable {
    static constexpr const char* kind = "executable graph";
    static constexpr cudaError_t unknown_handle = cudaErrorInvalidValue;

    std::shared_ptr<const Recording> recording;
};

template <class Owner, class Handle>
void hand_out(Handle* handle, const std::shared_ptr<const Recording>& recording) {
    const auto owner = std::make_shared<Owner>(Owner{recording});
    *handle = reinterpret_cast<Handle>(owner.get());
    handles<Owner>().add(*handle, owner);
}

void require_launchable(const Recording& recording, Stream& stream) {
    require_stream_not_capturing(stream, "launching a graph");
    require(recording.device == stream.device(), cudaErrorInvalidValue,
            "the graph belongs to device {}, but the stream to device {}", recording.device, stream.device());
    for (const auto& resource : recording.resources) {
        require(!resource->released, cudaErrorInvalidValue,
                "the graph uses memory that was freed or deregistered after its capture");
    }
    for (const auto& check : recording.checks) check();
}

}  // namespace

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode mode) {
    return cuda_call(__func__, [&] {
        const auto stream = stream_for_work(handle);
        require(mode == cudaStreamCaptureModeThreadLocal, cudaErrorInvalidValue,
                "the mode must be cudaStreamCaptureModeThreadLocal, not {}", static_cast<int>(mode));
        begin_capture(*stream);
        trace("cudaStreamBeginCapture device={}", stream->device());
    });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
    return cuda_call(__func__, [&] {
        *graph = nullptr;
        const auto recording = end_capture(*find_stream(handle, current_device()));
        trace("cudaStreamEndCapture device={} nccl_calls={}", recording->device, recording->nccl_calls);
        hand_out<Graph>(graph, recording);
    });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
    return cuda_call(__func__, [&] {
        const auto recording = handles<Graph>().at(graph)->recording;
        require(flags == 0, cudaErrorInvalidValue, "the stand-in takes no flags, but got {}", flags);
        trace("cudaGraphInstantiate device={}", recording->device);
        hand_out<Executable>(executable, recording);
    });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t handle) {
    return cuda_call(__func__, [&] {
        const auto recording = handles<Executable>().at(executable)->recording;
        const auto stream = stream_for_work(handle);
        require_launchable(*recording, *stream);
        trace("cudaGraphLaunch device={} nccl_calls={} {}", stream->device(), recording->nccl_calls,
              stream->trace_keys());
        for (const auto& step : recording->steps) step(*stream);
    });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    return cuda_call(__func__, [&] {
        trace("cudaGraphExecDestroy device={}", handles<Executable>().take(executable)->recording->device);
    });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return cuda_call(__func__,
                     [&] { trace("cudaGraphDestroy device={}", handles<Graph>().take(graph)->recording->device); });
}
