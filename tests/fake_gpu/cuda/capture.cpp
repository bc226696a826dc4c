#include "cuda/capture.hpp"

#include "common/handles.hpp"
#include "cuda/errors.hpp"
#include "cuda/stream.hpp"

namespace fake_gpu {
namespace {

constexpr const char* capture_kind = "stream capture";

thread_local int open_captures = 0;
thread_local bool nccl_group_open = false;

void require_unspoiled(const Recording& recording) {
    require(!recording.spoiled, cudaErrorStreamCaptureInvalidated, "an earlier error has spoiled the capture");
}

void require_own_capture(Recording& recording) {
    if (recording.thread == thread_number()) return;
    recording.spoiled = true;
    throw CudaFailure(cudaErrorStreamCaptureWrongThread, "another thread began the stream's capture");
}

}  // namespace

void begin_capture(Stream& stream) {
    require(!stream.is_null(), cudaErrorStreamCaptureUnsupported, "the null stream cannot be captured");
    require(!stream.recording(), cudaErrorIllegalState, "the stream is already capturing");
    require(!nccl_group_open, cudaErrorIllegalState, "an NCCL group is still open");
    const auto recording = std::make_shared<Recording>();
    recording->device = stream.device();
    recording->thread = thread_number();
    stream.set_recording(recording);
    ++open_captures;
    count_handles(capture_kind, 1);
}

std::shared_ptr<const Recording> end_capture(Stream& stream) {
    const auto recording = stream.recording();
    require(recording != nullptr, cudaErrorIllegalState, "the stream is not capturing");
    require_own_capture(*recording);
    require(!nccl_group_open, cudaErrorIllegalState, "an NCCL group is still open");
    stream.set_recording(nullptr);
    --open_captures;
    count_handles(capture_kind, -1);
    require_unspoiled(*recording);
    return recording;
}

bool thread_is_capturing() { return open_captures > 0; }

void require_thread_not_capturing(const char* action) {
    if (!thread_is_capturing()) return;
    for (const auto& stream : handles<Stream>().all()) {
        const auto recording = stream->recording();
        if (recording && recording->thread == thread_number()) recording->spoiled = true;
    }
    throw CudaFailure(cudaErrorStreamCaptureUnsupported,
                      fmt::format("{} is not allowed while the thread is capturing", action));
}

void require_stream_not_capturing(Stream& stream, const char* action) {
    const auto recording = stream.recording();
    if (!recording) return;
    recording->spoiled = true;
    throw CudaFailure(cudaErrorStreamCaptureUnsupported,
                      fmt::format("{} is not allowed on a capturing stream", action));
}

void require_capture_admits_work(Stream& stream) {
    if (stream.is_null()) require_thread_not_capturing("work on the null stream");
    if (const auto recording = stream.recording()) {
        require_own_capture(*recording);
        require_unspoiled(*recording);
    }
}

void set_nccl_group_open(bool open) { nccl_group_open = open; }

}  // namespace fake_gpu
