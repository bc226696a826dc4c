#pragma once

#include <cstddef>

namespace fake_gpu {

[[noreturn]] void out_of_memory();

/// Counts bytes against a GPU's memory for as long as it lives.
class MemoryReservation {
public:
    MemoryReservation(int device, std::size_t bytes);
    ~MemoryReservation();
    MemoryReservation(const MemoryReservation&) = delete;
    MemoryReservation& operator=(const MemoryReservation&) = delete;

private:
    int device_;
    std::size_t bytes_;
};

}  // namespace fake_gpu
