#pragma once

#include <chrono>

namespace rollcall {

/// Measures the time since its construction, on the host's steady clock.
class Stopwatch {
public:
    double elapsed_s() const {
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    }
    double elapsed_us() const { return 1e6 * elapsed_s(); }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace rollcall
