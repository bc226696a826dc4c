#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace rollcall::gate {

struct GateOptions {
    double time_limit_s = 25;
    std::optional<std::filesystem::path> results;
};

/// `words` follow `rollcall check`. Throws UsageError, whose text fits on the gate's line.
GateOptions parse_options(const std::vector<std::string>& words);

}  // namespace rollcall::gate
