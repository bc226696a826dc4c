#include "heap_meter.hpp"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <new>

namespace {

thread_local std::ptrdiff_t allocated_bytes = 0;
thread_local std::ptrdiff_t peak_allocated_bytes = 0;

}  // namespace

// The array and nothrow forms call these. If they were inlined, the compiler would warn of mismatched new and free.
[[gnu::noinline]] void* operator new(std::size_t bytes) {
    void* const block = std::malloc(std::max<std::size_t>(bytes, 1));
    if (block == nullptr) throw std::bad_alloc();
    allocated_bytes += static_cast<std::ptrdiff_t>(malloc_usable_size(block));
    peak_allocated_bytes = std::max(peak_allocated_bytes, allocated_bytes);
    return block;
}

[[gnu::noinline]] void operator delete(void* block) noexcept {
    allocated_bytes -= static_cast<std::ptrdiff_t>(malloc_usable_size(block));
    std::free(block);
}

[[gnu::noinline]] void operator delete(void* block, std::size_t /*bytes*/) noexcept { operator delete(block); }

std::size_t rollcall::bench::peak_bytes_of(const std::function<void()>& work) {
    allocated_bytes = peak_allocated_bytes = 0;
    work();
    return peak_allocated_bytes;
}
