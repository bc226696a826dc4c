#include "report/new_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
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
    const std::filesystem::path draft = path_.parent_path() / fmt::format(".rollcall-{:08x}", std::random_device{}());
    std::ofstream stream(draft, std::ios::binary);
    stream << text;
    stream.close();
    if (stream && rename(draft.c_str(), path_.c_str()) == 0) return;
    const int error = errno;
    unlink(draft.c_str());
    fail_to_write(path_, error);
}

}  // namespace rollcall
