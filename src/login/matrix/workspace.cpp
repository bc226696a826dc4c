#include "login/matrix/workspace.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <utility>

#include "core/errors.hpp"

namespace rollcall::matrix {
namespace {

namespace fs = std::filesystem;

constexpr const char* stamp_format = "%Y%m%d-%H%M%S";

std::string stem_at(const fs::path& folder, const std::string& name, std::time_t time) {
    return folder / fmt::format("{}-{:%Y%m%d-%H%M%S}", name, fmt::gmtime(time));
}

[[noreturn]] void refuse_folder(const fs::path& folder, const std::string& cause) {
    throw UsageError(fmt::format("cannot use '{}': {}. Name another folder with --out-dir.", folder.string(), cause));
}

std::optional<std::time_t> latest_time(const fs::path& folder, const std::string& name) {
    std::optional<std::time_t> latest;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
        const std::string file = entry.path().filename();
        std::tm fields{};
        if (!file.starts_with(name + "-") || strptime(&file[name.size() + 1], stamp_format, &fields) == nullptr)
            continue;
        const std::time_t time = timegm(&fields);
        if (file == stem_at("", name, time) + ".h5") latest = std::max(latest.value_or(time), time);
    }
    if (error && error != std::errc::no_such_file_or_directory) refuse_folder(folder, error.message());
    return latest;
}

}  // namespace

Workspace::Workspace(std::string stem) : stem_(std::move(stem)) {
    std::error_code ignored;
    fs::create_directory(logs(), ignored);
    lock_ = open((logs() / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock_ < 0) refuse_folder(logs(), std::strerror(errno));
    // Some cluster file systems have no locks, which is no reason to stop.
    if (flock(lock_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    close(lock_);
    throw UsageError(fmt::format("the matrix in {} is still running. Wait for it, or end it.", results().string()));
}

Workspace::Workspace(Workspace&& other) noexcept
    : stem_(std::move(other.stem_)), lock_(std::exchange(other.lock_, -1)) {}

Workspace::~Workspace() {
    if (lock_ >= 0) close(lock_);
}

Workspace Workspace::create(const fs::path& folder, const std::string& name, const std::string& suffix) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) refuse_folder(folder, error.message());
    // It must sort last even if another host's clock was ahead, or `latest` would not find it.
    for (std::time_t time = std::max(std::time(nullptr), latest_time(folder, name).value_or(0) + 1);; ++time) {
        const std::string stem = stem_at(folder, name, time) + suffix;
        if (fs::create_directory(stem + ".logs", error)) return Workspace(stem);
        if (error && error != std::errc::file_exists) refuse_folder(folder, error.message());
    }
}

std::optional<Workspace> Workspace::latest(const fs::path& folder, const std::string& name) {
    const std::optional<std::time_t> time = latest_time(folder, name);
    if (!time) return std::nullopt;
    return Workspace(stem_at(folder, name, *time));
}

void Workspace::discard() const {
    std::error_code ignored;
    for (const fs::path& path : {results(), logs() / ".lock", logs()}) fs::remove(path, ignored);
}

}  // namespace rollcall::matrix
