#include "cuda/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>

#include "common/handles.hpp"
#include "cuda/device.hpp"
#include "cuda/errors.hpp"
#include "cuda/stream.hpp"

namespace fake_gpu {
namespace {

constexpr std::size_t guard_bytes = 64 << 10;  // a whole number of pages on every platform
constexpr std::size_t dirty_bytes = 1 << 20;   // more would commit memory that a test may never touch
constexpr std::byte dirt{0xcd};

[[noreturn]] void out_of_memory() { throw CudaFailure(cudaErrorMemoryAllocation, "out of memory", Blame::world); }

/// Lazily committed memory, followed by a guard.
class Mapping {
public:
    Mapping(std::size_t bytes, int protection) : size_(bytes) {
        void* start = mmap(nullptr, size_ + guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (start == MAP_FAILED) out_of_memory();
        start_ = static_cast<std::byte*>(start);
        if (mprotect(start_, size_, protection) != 0) {
            munmap(start_, size_ + guard_bytes);
            out_of_memory();
        }
        if (protection != PROT_NONE) std::fill_n(start_, std::min(size_, dirty_bytes), dirt);
    }
    ~Mapping() { munmap(start_, size_ + guard_bytes); }
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;

    std::byte* start() const { return start_; }
    std::size_t size() const { return size_; }

    std::size_t offset_of(const void* pointer) const {
        return reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(start_);
    }

    void require_inside(const void* pointer, std::size_t bytes, const char* role) const {
        const std::size_t offset = offset_of(pointer);
        require(offset <= size_ && bytes <= size_ - offset, cudaErrorInvalidValue,
                "{} is out of range: {} bytes at offset {} of an allocation of {}", role, bytes, offset, size_);
    }

private:
    std::byte* start_ = nullptr;
    std::size_t size_;
};

struct DeviceAllocation {
    static constexpr const char* kind = "device allocation";
    static constexpr cudaError_t unknown_handle = cudaErrorInvalidValue;

    DeviceAllocation(int owner, std::size_t bytes)
        : device(owner), addresses(bytes, PROT_NONE), content(bytes, PROT_READ | PROT_WRITE) {}

    int device;
    Mapping addresses;
    Mapping content;
};

struct PinnedAllocation {
    static constexpr const char* kind = "pinned allocation";
    static constexpr cudaError_t unknown_handle = cudaErrorInvalidValue;

    explicit PinnedAllocation(std::size_t bytes) : device(current_device()), addresses(bytes, PROT_READ | PROT_WRITE) {}

    int device;
    Mapping addresses;
};

template <class Allocation>
std::shared_ptr<Allocation> allocation_near(const void* pointer) {
    auto found = handles<Allocation>().at_or_below(pointer);
    if (found && found->addresses.offset_of(pointer) >= found->addresses.size() + guard_bytes) return nullptr;
    return found;
}

template <class Allocation>
void* publish(const std::shared_ptr<Allocation>& allocation) {
    handles<Allocation>().add(allocation->addresses.start(), allocation);
    return allocation->addresses.start();
}

template <class Allocation>
cudaError_t release(const char* function, void* pointer) {
    return cuda_call(function, [&] {
        if (pointer == nullptr) return;
        const auto allocation = handles<Allocation>().take(pointer);
        trace("{} device={} bytes={}", function, allocation->device, allocation->addresses.size());
        wait_for_device(allocation->device);
    });
}

std::size_t free_memory(int device) {
    std::size_t used = memory_held_by_others(device);
    for (const auto& allocation : handles<DeviceAllocation>().all()) {
        if (allocation->device == device) used += allocation->content.size();
    }
    return total_memory() - std::min(used, total_memory());
}

/// Null where the memory is pageable.
std::shared_ptr<PinnedAllocation> pinned_behind(const void* pointer, std::size_t bytes, const char* role) {
    require(pointer != nullptr && !allocation_near<DeviceAllocation>(pointer), cudaErrorInvalidValue,
            "{} is not a host pointer", role);
    auto pinned = allocation_near<PinnedAllocation>(pointer);
    if (pinned) pinned->addresses.require_inside(pointer, bytes, role);
    return pinned;
}

void copy_to_device(Stream& stream, void* to, const void* from, std::size_t bytes) {
    const auto target = device_bytes(to, bytes, stream.device(), "the destination");
    const std::span source(static_cast<const std::byte*>(from), bytes);
    if (const auto pinned = pinned_behind(from, bytes, "the source")) {
        stream.enqueue([source, target, pinned] { std::ranges::copy(source, target.data()); });
    } else {  // the caller may reuse pageable memory as soon as the call returns
        stream.enqueue(
            [staged = std::vector(source.begin(), source.end()), target] { std::ranges::copy(staged, target.data()); });
    }
}

void copy_to_host(Stream& stream, void* to, const void* from, std::size_t bytes) {
    const auto source = device_bytes(from, bytes, stream.device(), "the source");
    const auto pinned = pinned_behind(to, bytes, "the destination");
    const auto done = stream.enqueue([source, to, pinned] { std::ranges::copy(source, static_cast<std::byte*>(to)); });
    if (!pinned) stream.wait_for(done);  // as in CUDA, where such a copy blocks behind a hung collective
}

void copy_on_device(Stream& stream, void* to, const void* from, std::size_t bytes) {
    const auto source = device_bytes(from, bytes, stream.device(), "the source");
    const auto target = device_bytes(to, bytes, stream.device(), "the destination");
    require(!overlap(source, target), cudaErrorInvalidValue, "the source and the destination overlap");
    stream.enqueue([source, target] { std::ranges::copy(source, target.data()); });
}

}  // namespace

std::span<std::byte> device_bytes(const void* pointer, std::size_t bytes, int device, const char* role) {
    if (bytes == 0) return {};
    const auto allocation = allocation_near<DeviceAllocation>(pointer);
    if (!allocation) {
        throw CudaFailure(cudaErrorInvalidValue, fmt::format("{} ({}) is not a device pointer", role, pointer));
    }
    require(allocation->device == device, cudaErrorInvalidValue, "{} is memory of device {}, not of device {}", role,
            allocation->device, device);
    allocation->addresses.require_inside(pointer, bytes, role);
    return {allocation->content.start() + allocation->addresses.offset_of(pointer), bytes};
}

bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
    const std::less<> before;
    return !a.empty() && !b.empty() && before(a.data(), b.data() + b.size()) && before(b.data(), a.data() + a.size());
}

}  // namespace fake_gpu

using namespace fake_gpu;

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
    return cuda_call(__func__, [&] {
        *free = free_memory(current_device());
        *total = total_memory();
    });
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
    return cuda_call(__func__, [&] {
        const int device = current_device();
        trace("cudaMalloc device={} bytes={}", device, bytes);
        if (bytes > free_memory(device)) out_of_memory();
        *pointer = bytes == 0 ? nullptr : publish(std::make_shared<DeviceAllocation>(device, bytes));
    });
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
    return cuda_call(__func__, [&] {
        trace("cudaMallocHost device={} bytes={}", current_device(), bytes);
        *pointer = bytes == 0 ? nullptr : publish(std::make_shared<PinnedAllocation>(bytes));
    });
}

cudaError_t cudaFree(void* pointer) { return release<DeviceAllocation>(__func__, pointer); }
cudaError_t cudaFreeHost(void* pointer) { return release<PinnedAllocation>(__func__, pointer); }

cudaError_t cudaMemsetAsync(void* pointer, int value, size_t bytes, cudaStream_t handle) {
    return cuda_call(__func__, [&] {
        const auto stream = stream_for_work(handle);
        trace("cudaMemsetAsync device={} bytes={}", stream->device(), bytes);
        const auto target = device_bytes(pointer, bytes, stream->device(), "the destination");
        stream->enqueue([=] { std::fill_n(target.data(), target.size(), static_cast<std::byte>(value)); });
    });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t handle) {
    return cuda_call(__func__, [&] {
        const auto stream = stream_for_work(handle);
        trace("cudaMemcpyAsync device={} bytes={} kind={}", stream->device(), bytes, static_cast<int>(kind));
        if (bytes == 0) return;
        switch (kind) {
            case cudaMemcpyHostToDevice: return copy_to_device(*stream, to, from, bytes);
            case cudaMemcpyDeviceToHost: return copy_to_host(*stream, to, from, bytes);
            case cudaMemcpyDeviceToDevice: return copy_on_device(*stream, to, from, bytes);
            default: throw CudaFailure(cudaErrorInvalidMemcpyDirection, "name a direction that involves the device");
        }
    });
}
