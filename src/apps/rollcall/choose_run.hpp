#pragma once

#include <filesystem>
#include <string>

namespace rollcall {

/// The id of the run in `file` that `wanted` means: an id, the start of only one, or `last`. Throws UsageError.
std::string choose_run(const std::filesystem::path& file, const std::string& wanted);

}  // namespace rollcall
