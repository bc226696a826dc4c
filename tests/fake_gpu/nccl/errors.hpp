#pragma once

#include <driver_types.h>
#include <nccl.h>

#include "common/diagnostics.hpp"

namespace fake_gpu {

using NcclFailure = Failure<ncclResult_t>;

/// Keeps the text for ncclGetLastError, and prints it if the caller is to blame.
ncclResult_t report(const char* function, const NcclFailure& failure);

/// Runs the body of an NCCL function, and gives its error code.
template <class Body>
ncclResult_t nccl_call(const char* function, const Body& body) {
    try {
        body();
        return ncclSuccess;
    } catch (const NcclFailure& failure) {
        return report(function, failure);
    } catch (const Failure<cudaError_t>& failure) {
        const auto code = failure.cause == Cause::caller ? ncclInvalidArgument : ncclUnhandledCudaError;
        return report(function, NcclFailure(code, failure.what(), failure.cause));
    }
}

int nccl_version();

/// For a function that an older library would not have at all.
void require_nccl(int version);

}  // namespace fake_gpu
