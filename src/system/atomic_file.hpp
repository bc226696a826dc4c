#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>

namespace rollcall {

/// Why `path` cannot be written, or made if it is absent; empty when it can.
std::string why_unwritable(const std::filesystem::path& path);

/// Text that takes the place of the file at `path` all at once, or not at all. A device or a pipe gets it as it comes.
/// Throws Failure.
class AtomicFile {
public:
    explicit AtomicFile(std::filesystem::path path);
    ~AtomicFile();
    AtomicFile(const AtomicFile&) = delete;
    AtomicFile& operator=(const AtomicFile&) = delete;

    void write(std::string_view text);
    void publish();

private:
    std::filesystem::path path_;
    std::filesystem::path temporary_;  ///< empty when there is nothing to rename or remove
    std::ofstream stream_;
};

/// A file that never replaces an existing one, and that readers only ever see complete. Both calls throw Failure.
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
