#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace rollcall::testing {

/// A fresh directory, removed with all that it holds.
class Scratch {
public:
    Scratch();
    ~Scratch();
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;

    const std::filesystem::path& path() const { return path_; }
    std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

    /// Writes the file, and the folders above it.
    std::filesystem::path write(const std::filesystem::path& name, std::string_view content) const;
    std::string read(const std::filesystem::path& name) const;

    /// The names directly inside, sorted.
    std::vector<std::string> names() const;

private:
    std::filesystem::path path_;
};

}  // namespace rollcall::testing
