#include "store/heartbeat.hpp"

#include <fcntl.h>

#include <csignal>

#include "core/errors.hpp"
#include "store/posix.hpp"

namespace rollcall::store {
namespace {

namespace fs = std::filesystem;

// Given no times, an NFS server uses its own clock.
bool touch(const fs::path& path) { return utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0; }

// Opening makes an NFS client ask the server, where stat alone may answer from its cache.
FileTime last_touch(const fs::path& path) {
    return FileTime(std::chrono::seconds(Descriptor(path, O_RDONLY | O_NONBLOCK).status().st_mtime));
}

// A thread inherits the mask, and signals meant for the job must not land on ours.
class AllSignalsBlocked {
public:
    AllSignalsBlocked() {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before_);
    }
    ~AllSignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

}  // namespace

FileTime file_system_now(const fs::path& own) {
    if (!touch(own)) fail_to("touch", own);
    return last_touch(own);
}

std::chrono::seconds time_since_touched(const fs::path& path, FileTime now) {
    try {
        return std::chrono::abs(now - last_touch(path));
    } catch (const Failure&) {
        return {};
    }
}

bool seems_abandoned(const fs::path& path) {
    const FileTime now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
    return time_since_touched(path, now) > std::chrono::minutes(1);
}

Heartbeat::Heartbeat(const fs::path& path, std::chrono::milliseconds period) {
    const AllSignalsBlocked blocked;
    thread_ = std::thread([this, path, period] {
        std::unique_lock lock(mutex_);
        while (!wake_.wait_for(lock, period, [this] { return stopping_; })) touch(path);
    });
}

Heartbeat::~Heartbeat() {
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
}

}  // namespace rollcall::store
