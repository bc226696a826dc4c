#pragma once

#include "clique.hpp"

namespace fake_gpu::testing {

inline cudaError_t begin_capture(const Gpu& gpu) {
    ok(cudaSetDevice(gpu.device));
    return cudaStreamBeginCapture(gpu.stream, cudaStreamCaptureModeThreadLocal);
}

/// Ends a capture, and discards its graph.
inline cudaError_t drop_capture(const Gpu& gpu) {
    cudaGraph_t graph = nullptr;
    const auto result = cudaStreamEndCapture(gpu.stream, &graph);
    if (graph != nullptr) ok(cudaGraphDestroy(graph));
    return result;
}

/// An executable graph of what `work` puts on the GPU's stream.
class Replay {
public:
    Replay(const Gpu& gpu, const std::function<int()>& work) : gpu_(gpu) {
        ok(begin_capture(gpu));
        ok(work());
        cudaGraph_t graph = nullptr;
        ok(cudaStreamEndCapture(gpu.stream, &graph));
        ok(cudaGraphInstantiate(&executable, graph, 0));
        ok(cudaGraphDestroy(graph));
    }
    ~Replay() { ok(cudaGraphExecDestroy(executable)); }
    Replay(const Replay&) = delete;
    Replay& operator=(const Replay&) = delete;

    cudaError_t launch() const {
        ok(cudaSetDevice(gpu_.device));
        return cudaGraphLaunch(executable, gpu_.stream);
    }

    cudaGraphExec_t executable = nullptr;

private:
    const Gpu& gpu_;
};

}  // namespace fake_gpu::testing
