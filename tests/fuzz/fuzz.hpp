#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <sstream>
#include <string>

namespace rollcall::fuzz {

inline std::istringstream stream_of(const std::uint8_t* data, std::size_t size) {
    return std::istringstream(std::string(data, data + size));
}

/// Unlike assert, it stays in a release build.
inline void require(bool condition) {
    if (!condition) std::abort();
}

}  // namespace rollcall::fuzz
