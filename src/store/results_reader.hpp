#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/records.hpp"

namespace rollcall {

/// In the order that they were stored. Throws UsageError on a bad file.
std::vector<Run> list_runs(const std::filesystem::path& file);

/// Throws UsageError on a bad file, or when it holds no such run.
RunRecord read_run(const std::filesystem::path& file, const std::string& run_id);

}  // namespace rollcall
