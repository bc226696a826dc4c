#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A host's files as one stream: `archive_header`, then each file's `archive_entry_header` and bytes, then
// `archive_trailer`.

namespace rollcall {

constexpr std::string_view archive_header = "\nRollcall parcel 1\n";
constexpr std::string_view archive_trailer = "end\n";

std::string archive_entry_header(std::string_view name, std::size_t bytes);

struct ArchivedFile {
    std::string_view name;  ///< never a path
    std::string_view bytes;

    bool operator==(const ArchivedFile&) const = default;
};

/// Text around the archive, such as a login script's greeting, is skipped. Empty when the archive is missing or
/// truncated.
std::optional<std::vector<ArchivedFile>> read_archive(std::string_view stream);

}  // namespace rollcall
