#pragma once

#include <filesystem>

namespace rollcall::store {

/// The absolute path where the links of `file` lead, even if nothing is there yet. Throws Failure.
std::filesystem::path follow_links(const std::filesystem::path& file);

/// The path that an append to `file` replaces, after following links. Throws Failure, with a cause and a fix, unless
/// the caller may replace that. It does not look inside the file.
std::filesystem::path replaceable_path(const std::filesystem::path& file);

}  // namespace rollcall::store
