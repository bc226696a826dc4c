#include "nccl/registration.hpp"

#include <algorithm>
#include <cstdint>

#include "common/handles.hpp"

namespace fake_gpu {
namespace {

bool covers(Range outer, Range inner) {
    const auto offset = reinterpret_cast<std::uintptr_t>(inner.start) - reinterpret_cast<std::uintptr_t>(outer.start);
    return offset <= outer.bytes && inner.bytes <= outer.bytes - offset;
}

}  // namespace

std::vector<std::shared_ptr<Registration>> registrations_of(const Communicator& communicator) {
    auto found = handles<Registration>().all();
    std::erase_if(found, [&](const auto& registration) { return registration->owner != &communicator; });
    return found;
}

void deregister(const void* handle) { handles<Registration>().take(handle)->released = true; }

bool use_registrations(const Communicator& communicator, Stream& stream, std::initializer_list<Range> buffers) {
    const auto own = registrations_of(communicator);
    bool all = !own.empty();
    for (const Range& buffer : buffers) {
        if (buffer.bytes == 0) continue;
        const auto found = std::ranges::find_if(own, [&](const auto& one) { return covers(one->range, buffer); });
        if (found == own.end()) {
            all = false;
        } else {
            stream.depend_on(*found);
        }
    }
    return all;
}

}  // namespace fake_gpu
