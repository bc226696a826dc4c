#pragma once

#include <initializer_list>
#include <optional>

#include "cuda/memory.hpp"
#include "cuda/stream.hpp"
#include "nccl/errors.hpp"

namespace fake_gpu {

class Communicator;

struct Range {
    const void* start = nullptr;
    std::size_t bytes = 0;
};

/// From ncclCommRegister or ncclCommWindowRegister. Its address is its handle.
struct Registration : Resource {
    static constexpr const char* kind = "registration";
    static constexpr ncclResult_t unknown_handle = ncclInvalidArgument;

    const Communicator* owner = nullptr;
    Range range;
    const void* allocation = nullptr;
    bool window = false;
    std::optional<DeviceAddress> resident;  ///< from 2.28, the handle of a true window is an address on the device
};

std::vector<std::shared_ptr<Registration>> registrations_of(const Communicator& communicator);
void deregister(const void* handle);

/// Whether each buffer that is not empty lies in one of the communicator's registrations. Never true if it has none.
/// A graph that `stream` is capturing comes to depend on those it finds.
bool use_registrations(const Communicator& communicator, Stream& stream, std::initializer_list<Range> buffers);

}  // namespace fake_gpu
