#pragma once

#include <cuda_runtime_api.h>

#include "common/diagnostics.hpp"

namespace fake_gpu {

using CudaFailure = Failure<cudaError_t>;

bool has_driver();
cudaError_t report(const char* function, const CudaFailure& failure);

/// Runs the body of a CUDA function, and gives its error code.
template <class Body>
cudaError_t cuda_call(const char* function, const Body& body) {
    try {
        if (!has_driver()) throw CudaFailure(cudaErrorInsufficientDriver, "no driver", Cause::environment);
        body();
        return cudaSuccess;
    } catch (const CudaFailure& failure) {
        return report(function, failure);
    }
}

}  // namespace fake_gpu
