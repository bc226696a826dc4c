#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Where a report or an export goes, and in what format. Both calls throw UsageError.

namespace rollcall::reports {

struct Format {
    std::string name;
    std::vector<std::string> suffixes;
};

/// Returns the index of the format called `named`. Without a name, the suffix of `output` decides. Without either, the
/// result is 0.
std::size_t choose_format(std::span<const Format> formats, const std::string& named,
                          const std::filesystem::path& output);

/// Follows symbolic links from `wanted`. Refuses a file that cannot be written or that contains results.
std::filesystem::path output_path(const std::filesystem::path& wanted, const std::filesystem::path& results,
                                  std::string_view flag = "-o");

}  // namespace rollcall::reports
