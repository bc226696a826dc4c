#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

// Settings are read from the environment at each use, so that one test program can try several.
namespace fake_gpu {

std::optional<std::string_view> setting(const char* name);
std::uint64_t number_setting(const char* name, std::uint64_t fallback);

/// From a list such as `100,400@3`: a figure for all GPUs, which is 0 if left out, then those of single physical GPUs.
std::uint64_t gpu_setting(const char* name, int physical);

/// Ends the process: a mistyped fault that was ignored would let a test pass for no reason.
[[noreturn]] void refuse_setting(const char* name, std::string_view part);

std::optional<std::uint64_t> parse_number(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

}  // namespace fake_gpu
