#include "system/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <random>

#include "core/errors.hpp"

namespace rollcall {
namespace {

[[noreturn]] void fail_to_write(const std::filesystem::path& path, int error) {
    throw Failure(fmt::format("cannot write '{}': {}.", path.string(), std::strerror(error)));
}

}  // namespace

std::string why_unwritable(const std::filesystem::path& path) {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored) || !path.has_filename()) return "it is a directory";
    const std::filesystem::path written = std::filesystem::exists(path, ignored) ? path : path.parent_path() / ".";
    return access(written.c_str(), W_OK) == 0 ? "" : std::strerror(errno);
}

AtomicFile::AtomicFile(std::filesystem::path path) : path_(std::move(path)) {
    std::error_code ignored;
    const std::filesystem::file_status old = std::filesystem::status(path_, ignored);
    if (!std::filesystem::is_other(old)) {
        temporary_ = path_.parent_path() / fmt::format(".rollcall-{:08x}", std::random_device{}());
    }
    stream_.open(temporary_.empty() ? path_ : temporary_, std::ios::binary);
    if (!stream_) fail_to_write(path_, errno);
    if (std::filesystem::is_regular_file(old)) std::filesystem::permissions(temporary_, old.permissions(), ignored);
}

AtomicFile::~AtomicFile() {
    if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view text) {
    if (!(stream_ << text)) fail_to_write(path_, errno);
}

void AtomicFile::publish() {
    stream_.close();
    if (!stream_ || (!temporary_.empty() && rename(temporary_.c_str(), path_.c_str()) != 0))
        fail_to_write(path_, errno);
    temporary_.clear();
}

NewFile::NewFile(const std::filesystem::path& wanted) : path_(wanted) {
    for (int number = 0;; path_ = fmt::format("{}.{}", wanted.string(), number++)) {
        const int file = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file < 0 && errno == EEXIST) continue;
        if (file < 0) fail_to_write(path_, errno);
        close(file);
        return;
    }
}

void NewFile::replace_content(std::string_view text) const {
    AtomicFile file(path_);
    file.write(text);
    file.publish();
}

}  // namespace rollcall
