#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>

#include "cuda/capacity.hpp"
#include "cuda/errors.hpp"

namespace fake_gpu {

/// Lazily committed memory, followed by a guard.
class Mapping {
public:
    static constexpr std::size_t guard_bytes = 64 << 10;  // a whole number of pages on every platform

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
    static constexpr std::size_t dirty_bytes = 1 << 20;  // more would commit memory that a test may never touch
    static constexpr std::byte dirt{0xcd};

    std::byte* start_ = nullptr;
    std::size_t size_;
};

}  // namespace fake_gpu
