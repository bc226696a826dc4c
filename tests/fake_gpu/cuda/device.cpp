#include "cuda/device.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstring>
#include <functional>
#include <numeric>
#include <thread>

#include "common/settings.hpp"
#include "cuda/errors.hpp"

namespace fake_gpu {
namespace {

thread_local int current = 0;

cudaUUID_t uuid_of(int physical) {
    const std::hash<std::string> hash;
    const std::array<std::uint64_t, 2> halves{hash(fmt::format("{}/{}", host_name(), physical)),
                                              hash(fmt::format("{}/{}", physical, host_name()))};
    cudaUUID_t uuid{};
    std::memcpy(uuid.bytes, halves.data(), sizeof uuid.bytes);
    return uuid;
}

std::string text_of(const cudaUUID_t& uuid) {
    std::string text = "GPU";
    for (int i = 0; i < 16; ++i) {
        if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
        text += fmt::format("{:02x}", static_cast<unsigned char>(uuid.bytes[i]));
    }
    return text;
}

/// An entry of CUDA_VISIBLE_DEVICES is an index, or the start of a UUID.
bool names(std::string_view entry, int physical) {
    if (entry.starts_with("GPU-")) return text_of(uuid_of(physical)).starts_with(entry);
    return parse_number(entry) == static_cast<std::uint64_t>(physical);
}

std::vector<int> visible_gpus() {
    std::vector<int> remaining(number_setting("FAKE_GPU_COUNT", 8));
    std::iota(remaining.begin(), remaining.end(), 0);
    const char* list = std::getenv("CUDA_VISIBLE_DEVICES");  // empty and unset differ here
    if (list == nullptr) return remaining;

    std::vector<int> visible;
    for (const auto entry : split(list, ',')) {
        const auto named = std::ranges::find_if(remaining, [&](int physical) { return names(entry, physical); });
        if (named == remaining.end()) break;  // CUDA too keeps only what precedes a bad entry
        visible.push_back(*named);
        remaining.erase(named);
    }
    return visible;
}

int pci_bus(int device) { return 0x18 + 8 * physical_index(device); }

}  // namespace

int physical_index(int device) {
    const auto visible = visible_gpus();
    if (visible.empty()) throw CudaFailure(cudaErrorNoDevice, "no GPU is visible", Cause::environment);
    require(device >= 0 && device < std::ssize(visible), cudaErrorInvalidDevice, "no device {} among the {} visible",
            device, visible.size());
    return visible[device];
}

int current_device() {
    physical_index(current);
    return current;
}

std::string host_name() {
    char name[HOST_NAME_MAX + 1] = {};
    gethostname(name, HOST_NAME_MAX);
    return name;
}

std::string uuid_text(int device) { return text_of(uuid_of(physical_index(device))); }

int compute_capability() { return static_cast<int>(number_setting("FAKE_GPU_CAPABILITY", 90)); }

std::uint64_t total_memory() { return number_setting("FAKE_GPU_MEMORY", std::uint64_t{256} << 20); }

}  // namespace fake_gpu

using namespace fake_gpu;

cudaError_t cudaDriverGetVersion(int* version) {
    *version = has_driver() ? CUDART_VERSION : 0;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) {
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
    return cuda_call(__func__, [&] {
        if (number_setting("FAKE_GPU_WEDGED", 0) != 0) std::this_thread::sleep_for(std::chrono::hours(24));
        *count = static_cast<int>(visible_gpus().size());
        if (*count == 0) throw CudaFailure(cudaErrorNoDevice, "no GPU is visible", Cause::environment);
    });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
    return cuda_call(__func__, [&] {
        *properties = {.name = "Fake GPU", .uuid = uuid_of(physical_index(device))};
        properties->major = compute_capability() / 10;
        properties->minor = compute_capability() % 10;
        properties->pciBusID = pci_bus(device);
        properties->totalGlobalMem = total_memory();
        properties->multiProcessorCount = 2;  // keeps small the grids that are sized by it
        properties->warpSize = 32;
        properties->maxThreadsPerBlock = 1024;
    });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int device) {
    return cuda_call(__func__, [&] {
        require(length > 0 && std::snprintf(text, length, "0000:%02X:00.0", pci_bus(device)) < length,
                cudaErrorInvalidValue, "a PCI address does not fit in {} bytes", length);
    });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
    return cuda_call(__func__, [&] { *can = physical_index(device) != physical_index(peer) ? 1 : 0; });
}

cudaError_t cudaSetDevice(int device) {
    return cuda_call(__func__, [&] {
        physical_index(device);
        current = device;
    });
}

cudaError_t cudaGetDevice(int* device) {
    return cuda_call(__func__, [&] { *device = current_device(); });
}
