#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rollcall {

constexpr std::uint64_t KiB = std::uint64_t{1} << 10;
constexpr std::uint64_t MiB = std::uint64_t{1} << 20;
constexpr std::uint64_t GiB = std::uint64_t{1} << 30;

/// The largest size that is accepted. It leaves room to add two buffers without overflow.
constexpr std::uint64_t max_size_bytes = std::uint64_t{1} << 60;

/// Reads `4096`, `4096B`, `1.5M`, `16g`, `16GB` or `16GiB`. Every unit is a power of 1,024. Throws UsageError.
std::uint64_t parse_bytes(std::string_view text);

/// `8 B`, `64 KiB`, `1.5 GiB`.
std::string format_bytes(std::uint64_t bytes);

}  // namespace rollcall
