#include "cuda/errors.hpp"

#include "common/settings.hpp"

namespace fake_gpu {
namespace {

thread_local cudaError_t last_error = cudaSuccess;

struct ErrorText {
    cudaError_t code;
    const char* name;
    const char* text;
};

constexpr ErrorText wordings[] = {
    {cudaSuccess, "cudaSuccess", "no error"},
    {cudaErrorInvalidValue, "cudaErrorInvalidValue", "invalid argument"},
    {cudaErrorMemoryAllocation, "cudaErrorMemoryAllocation", "out of memory"},
    {cudaErrorInvalidConfiguration, "cudaErrorInvalidConfiguration", "invalid launch configuration"},
    {cudaErrorInvalidMemcpyDirection, "cudaErrorInvalidMemcpyDirection", "invalid copy direction"},
    {cudaErrorInsufficientDriver, "cudaErrorInsufficientDriver", "the CUDA driver is missing or too old"},
    {cudaErrorDevicesUnavailable, "cudaErrorDevicesUnavailable", "the device is busy or unavailable"},
    {cudaErrorInvalidDeviceFunction, "cudaErrorInvalidDeviceFunction", "unknown kernel"},
    {cudaErrorNoDevice, "cudaErrorNoDevice", "no CUDA device is visible"},
    {cudaErrorInvalidDevice, "cudaErrorInvalidDevice", "invalid device"},
    {cudaErrorInvalidResourceHandle, "cudaErrorInvalidResourceHandle", "invalid handle"},
    {cudaErrorNotReady, "cudaErrorNotReady", "not ready"},
    {cudaErrorIllegalState, "cudaErrorIllegalState", "not possible in the present state"},
    {cudaErrorNotPermitted, "cudaErrorNotPermitted", "not permitted"},
    {cudaErrorStreamCaptureUnsupported, "cudaErrorStreamCaptureUnsupported", "not permitted during a capture"},
    {cudaErrorStreamCaptureInvalidated, "cudaErrorStreamCaptureInvalidated", "the capture has already failed"},
    {cudaErrorStreamCaptureWrongThread, "cudaErrorStreamCaptureWrongThread", "the capture is another thread's"},
};

ErrorText wording_of(cudaError_t code) {
    for (const auto& wording : wordings) {
        if (wording.code == code) return wording;
    }
    return {code, "cudaErrorUnknown", "unknown error"};
}

}  // namespace

bool has_driver() { return number_setting("FAKE_GPU_NO_DRIVER", 0) == 0; }

cudaError_t report(const char* function, const CudaFailure& failure) {
    if (failure.cause == Cause::caller) complain(function, failure.what());
    return last_error = failure.code;
}

}  // namespace fake_gpu

using namespace fake_gpu;

const char* cudaGetErrorName(cudaError_t error) { return wording_of(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return wording_of(error).text; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
