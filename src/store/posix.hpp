#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

namespace rollcall::store {

/// Throws Failure: `cannot ACTION PATH (No space left on device)`.
[[noreturn]] void fail_to(std::string_view action, const std::filesystem::path& path, int error = errno);

/// Follows links. Empty, with errno set, when `path` cannot be examined.
std::optional<struct stat> status_of(const std::filesystem::path& path);

/// Gives `path` the group of `model`, and its owner too where that is allowed, then sets `mode`.
void share_like(const std::filesystem::path& path, const struct stat& model, mode_t mode);

/// Throws Failure where `ulimit -f` forbids a file of `bytes`: writing it would raise SIGXFSZ and end the process.
void require_within_size_limit(const std::filesystem::path& path, std::uint64_t bytes);

/// An open file or folder. Everything here throws Failure.
class Descriptor {
public:
    Descriptor(std::filesystem::path path, int flags);
    ~Descriptor();
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;

    struct stat status() const;
    void write_at(std::uint64_t offset, std::string_view bytes) const;

    /// Grows the file to `bytes`, with disk space behind all of them.
    void reserve(std::uint64_t bytes) const;
    void sync() const;

private:
    std::filesystem::path path_;
    int number_;
};

}  // namespace rollcall::store
