#pragma once

#include <filesystem>

namespace rollcall::store {

/// The absolute path that an append to `file` replaces: where its links lead, even if nothing is there yet. Throws
/// Failure, with a cause and a fix, unless the caller may replace that. It does not look inside the file.
std::filesystem::path replaceable_path(const std::filesystem::path& file);

}  // namespace rollcall::store
