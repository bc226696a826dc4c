#include "login/agent/file_archive.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace rollcall {

std::string archive_entry_header(std::string_view name, std::size_t bytes) {
    return fmt::format("{} {}\n", bytes, name);
}

std::optional<std::vector<ArchivedFile>> read_archive(std::string_view stream) {
    constexpr std::size_t none = std::string_view::npos;
    const std::size_t start = stream.find(archive_header);
    if (start == none) return std::nullopt;
    stream.remove_prefix(start + archive_header.size());

    std::vector<ArchivedFile> files;
    while (!stream.starts_with(archive_trailer)) {
        const std::size_t space = stream.find(' ');
        const std::size_t end = stream.find('\n');
        if (end == none || space > end) return std::nullopt;
        const auto bytes = to_number<std::size_t>(stream.substr(0, space));
        const std::string_view name = stream.substr(space + 1, end - space - 1);
        stream.remove_prefix(end + 1);
        if (!bytes || *bytes > stream.size() || name.empty() || name[0] == '.' || name.find('/') != none)
            return std::nullopt;
        files.push_back({name, stream.substr(0, *bytes)});
        stream.remove_prefix(*bytes);
    }
    return files;
}

}  // namespace rollcall
