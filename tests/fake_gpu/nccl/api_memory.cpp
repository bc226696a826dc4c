// NCCL's functions that allocate and register memory.

#include <cstdint>

#include "common/handles.hpp"
#include "cuda/device.hpp"
#include "cuda/memory.hpp"
#include "nccl/group.hpp"
#include "nccl/recent.hpp"

using namespace fake_gpu;

namespace {

constexpr int buffers_since = 21900;
constexpr int windows_since = 22700;
constexpr std::size_t window_alignment = 4096;

std::shared_ptr<Registration> checked_registration(const Communicator& communicator, Range range, bool window) {
    require_thread_not_capturing();
    communicator.require_connected();
    require(range.bytes > 0, ncclInvalidArgument, "the buffer is empty");
    auto registration = std::make_shared<Registration>();
    registration->owner = &communicator;
    registration->range = range;
    registration->allocation = nccl_allocation_of(range.start, range.bytes, communicator.device(), "the buffer");
    registration->window = window;
    return registration;
}

ncclResult_t end_registration(const char* function, ncclComm_t comm, const void* handle, bool window) {
    return nccl_call(function, [&] {
        require_nccl(window ? windows_since : buffers_since);
        require_thread_not_capturing();
        const auto communicator = handles<Communicator>().at(comm);
        Range range;
        if (handle != nullptr) {
            const auto registration = handles<Registration>().at(handle);
            require(registration->owner == communicator.get(), ncclInvalidArgument,
                    "the registration belongs to another communicator");
            require(registration->window == window, ncclInvalidArgument, "the handle is from {}",
                    registration->window ? "ncclCommWindowRegister" : "ncclCommRegister");
            range = registration->range;
            deregister(handle);
        }
        trace("{} rank={} pointer={} bytes={}", function, communicator->rank(), range.start, range.bytes);
    });
}

}  // namespace

ncclResult_t ncclMemAlloc(void** pointer, size_t bytes) {
    return nccl_call(__func__, [&] {
        require_nccl(buffers_since);
        *pointer = allocate_on_device(bytes, Allocator::nccl);
        trace("ncclMemAlloc device={} bytes={} pointer={}", current_device(), bytes, *pointer);
    });
}

ncclResult_t ncclMemFree(void* pointer) {
    return nccl_call(__func__, [&] {
        require_nccl(buffers_since);
        require(!Group::open(), ncclInvalidUsage, "a group is still open");
        for (const auto& registration : handles<Registration>().all()) {
            require(registration->allocation != pointer, ncclInvalidUsage, "the memory is still registered");
        }
        free_on_device("ncclMemFree", pointer, Allocator::nccl);
    });
}

ncclResult_t ncclCommRegister(ncclComm_t comm, void* pointer, size_t bytes, void** handle) {
    return nccl_call(__func__, [&] {
        require_nccl(buffers_since);
        const auto communicator = handles<Communicator>().at(comm);
        const auto registration = checked_registration(*communicator, {pointer, bytes}, false);
        trace("ncclCommRegister rank={} pointer={} bytes={}", communicator->rank(), pointer, bytes);
        *handle = registration.get();
        handles<Registration>().add(*handle, registration);
    });
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void* handle) {
    return end_registration(__func__, comm, handle, false);
}

ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void* pointer, size_t bytes, ncclWindow_t* window, int flags) {
    return Group::within(__func__, [&](Group& group) {
        *window = nullptr;
        require_nccl(windows_since);
        const auto communicator = handles<Communicator>().at(comm);
        const auto registration = checked_registration(*communicator, {pointer, bytes}, true);
        require(reinterpret_cast<std::uintptr_t>(pointer) % window_alignment == 0, ncclInvalidArgument,
                "the buffer is not aligned to {} bytes", window_alignment);
        require(flags == 0 || flags == 1, ncclInvalidArgument, "unknown flags {}", flags);
        trace("ncclCommWindowRegister rank={} pointer={} bytes={} flags={}", communicator->rank(), pointer, bytes,
              flags);
        group.add(communicator, registration, window);
    });
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t window) {
    return end_registration(__func__, comm, window, true);
}
