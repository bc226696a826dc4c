#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace rollcall::store {

/// Throws Failure: `cannot ACTION PATH (No space left on device)`.
[[noreturn]] void fail_to(std::string_view action, const std::filesystem::path& path, int error = errno);

/// Follows links. Empty, with errno set, when `path` cannot be examined.
std::optional<struct stat> status_of(const std::filesystem::path& path);

/// As `status_of`, but it opens the file, which makes an NFS client ask the server rather than its cache.
std::optional<struct stat> fresh_status_of(const std::filesystem::path& path);

/// Empty unless a regular file was read to its end: one that was read in part must not look like a truncated one.
std::optional<std::string> content_of(const std::filesystem::path& file);

/// Gives `path` the group of `model`, and its owner too where that is allowed, then sets `mode`.
void share_like(const std::filesystem::path& path, const struct stat& model, mode_t mode);

/// A folder that all who may write its parent can empty and remove, whatever the umask. Throws Failure.
void make_shared_folder(const std::filesystem::path& folder);

/// Throws Failure where `ulimit -f` forbids a file of `bytes`: writing it would raise SIGXFSZ and end the process.
void require_within_size_limit(const std::filesystem::path& path, std::uint64_t bytes);

/// An open file or folder. Everything here throws Failure.
class Descriptor {
public:
    Descriptor(std::filesystem::path path, int flags);
    ~Descriptor();
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;

    int number() const { return number_; }
    struct stat status() const;
    void write_at(std::uint64_t offset, std::string_view bytes) const;

    /// Grows the file by `bytes`, with disk space behind all of it.
    void reserve_more(std::uint64_t bytes) const;
    void sync() const;

private:
    std::filesystem::path path_;
    int number_;
};

}  // namespace rollcall::store
