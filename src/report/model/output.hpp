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

/// The place in `formats` of the one that is `named`, else of the one that `output` ends in, else 0 if there is no
/// output file.
std::size_t choose_format(std::span<const Format> formats, const std::string& named,
                          const std::filesystem::path& output);

/// The file that `wanted` leads to, if it can be written and holds no results.
std::filesystem::path output_path(const std::filesystem::path& wanted, const std::filesystem::path& results,
                                  std::string_view flag = "-o");

}  // namespace rollcall::reports
