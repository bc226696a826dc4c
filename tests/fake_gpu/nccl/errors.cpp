#include "nccl/errors.hpp"

#include <mutex>

#include "common/settings.hpp"
#include "nccl/debug_log.hpp"

namespace fake_gpu {
namespace {

struct LastError {
    std::mutex mutex;
    std::string text;
};

thread_local std::string text_handed_out;  // a stream's thread may replace the shared text at any time

}  // namespace

ncclResult_t report(const char* function, const NcclFailure& failure) {
    if (failure.cause == Cause::caller) complain(function, failure.what());
    log_warning(failure.what());
    auto& last = never_destroyed<LastError>();
    const std::scoped_lock lock(last.mutex);
    last.text = failure.what();
    return failure.code;
}

int nccl_version() { return static_cast<int>(number_setting("FAKE_NCCL_VERSION", NCCL_VERSION_CODE)); }

void require_nccl(int version) {
    require(nccl_version() >= version, ncclInvalidUsage, "this function needs NCCL {}.{}", version / 10000,
            version / 100 % 100);
}

}  // namespace fake_gpu

using namespace fake_gpu;

ncclResult_t ncclGetVersion(int* version) {
    *version = nccl_version();
    return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
    switch (result) {
        case ncclSuccess: return "no error";
        case ncclUnhandledCudaError: return "unhandled cuda error";
        case ncclSystemError: return "unhandled system error";
        case ncclInternalError: return "internal error";
        case ncclInvalidArgument: return "invalid argument";
        case ncclInvalidUsage: return "invalid usage";
        case ncclRemoteError: return "remote process exited or the network failed";
        case ncclInProgress: return "in progress";
        default: return "unknown result";
    }
}

const char* ncclGetLastError(ncclComm_t /*comm*/) {
    auto& last = never_destroyed<LastError>();
    const std::scoped_lock lock(last.mutex);
    text_handed_out = last.text;
    return text_handed_out.c_str();
}
