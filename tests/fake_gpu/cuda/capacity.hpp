#pragma once

#include <cstddef>

namespace fake_gpu {

[[noreturn]] void out_of_memory();

/// Counts bytes against a GPU's memory for as long as it lives.
class Claim {
public:
    Claim(int device, std::size_t bytes);
    ~Claim();
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

private:
    int device_;
    std::size_t bytes_;
};

}  // namespace fake_gpu
