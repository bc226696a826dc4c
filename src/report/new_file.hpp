#pragma once

#include <filesystem>
#include <string_view>

namespace rollcall {

/// Why `path` cannot be written, or made if it is absent; empty when it can.
std::string why_unwritable(const std::filesystem::path& path);

/// A file that takes no other's place, and that readers only ever see whole. Both calls throw Failure.
class NewFile {
public:
    /// Takes the first free name of `wanted`, `wanted.0`, `wanted.1` and so on.
    explicit NewFile(const std::filesystem::path& wanted);

    const std::filesystem::path& path() const { return path_; }
    void replace_content(std::string_view text) const;

private:
    std::filesystem::path path_;
};

}  // namespace rollcall
