#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace rollcall::bench {

struct Cost {
    double cpu_s = 0;
    double memory_mb = 0;
};

/// A process inherits its parent's peak memory, so all large work is done in children. Throws if the child fails.
Cost cost_in_child(const std::string& what, const std::function<void()>& work);

/// Writes the command's standard output to `output`.
Cost cost_of_command(std::vector<std::string> words, const std::filesystem::path& output);

}  // namespace rollcall::bench
