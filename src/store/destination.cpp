#include "store/destination.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <system_error>

#include "core/errors.hpp"
#include "store/lock.hpp"
#include "store/posix.hpp"
#include "store/results_file.hpp"

namespace rollcall::store {
namespace {

namespace fs = std::filesystem;

// As when a container is given the one file rather than its folder.
bool is_mount_point([[maybe_unused]] const fs::path& file) {
#ifdef STATX_ATTR_MOUNT_ROOT
    struct statx status {};
    return statx(AT_FDCWD, file.c_str(), 0, 0, &status) == 0 && (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
#else
    return false;
#endif
}

void require_replaceable(const fs::path& file, const struct stat& status, const struct stat& folder) {
    if (eaccess(file.c_str(), W_OK) != 0) {
        throw Failure(fmt::format("it is read-only ({}). Make it writable, or name another results file",
                                  std::generic_category().message(errno)));
    }
    const uid_t user = geteuid();
    if ((folder.st_mode & S_ISVTX) != 0 && user != 0 && user != status.st_uid && user != folder.st_uid) {
        throw Failure(
            "it is another user's, in a folder where only its owner may replace it. Name another results file");
    }
    if (is_mount_point(file)) throw Failure("it is a mount point, which cannot be replaced. Mount its folder instead");
}

}  // namespace

fs::path follow_links(const fs::path& file) {
    constexpr int most_links = 40;
    std::error_code error;
    fs::path path = fs::absolute(file, error);
    if (error) throw Failure("the working directory is gone. Name the file by its full path");
    for (int links = 0; links < most_links && fs::is_symlink(path, error); ++links) {
        path = path.parent_path() / fs::read_symlink(path, error);
    }
    return path;
}

fs::path replaceable_path(const fs::path& file) {
    if (file.empty()) throw Failure("the path is empty. Name a file, or use --results none to store nothing");
    if (const auto status = status_of(file); status && !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode)) {
        throw Failure("it is not a regular file. Name one, or use --results none to store nothing");
    }
    has_content(file);

    fs::path path = follow_links(file);
    const auto folder = status_of(path.parent_path());
    if (!folder || !S_ISDIR(folder->st_mode)) {
        throw Failure(
            fmt::format("there is no folder {}. Create it, or name another results file", path.parent_path().string()));
    }
    if (const auto status = status_of(path)) require_replaceable(path, *status, *folder);
    Lock::require_possible(path);
    return path;
}

}  // namespace rollcall::store
