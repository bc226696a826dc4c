#pragma once

#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <thread>

// A job shows other hosts that it is alive by touching a file. Hosts' clocks may disagree, so only times that the file
// system itself stamped are compared.

namespace rollcall::store {

using FileTime = std::chrono::sys_seconds;

/// Touches `own`, and so reads the file system's clock. Throws Failure.
FileTime file_system_now(const std::filesystem::path& own);

/// How far from `now` the path was last touched; zero when that cannot be told. A date in the future counts as old too,
/// because a running job would have replaced it.
std::chrono::seconds time_since_touched(const std::filesystem::path& path, FileTime now);

/// For readers, which must write nothing and so use this host's clock: whether the path has missed so many heartbeats
/// that its job seems dead. A wrong answer only shows a run early or late.
bool seems_abandoned(const std::filesystem::path& path);

/// Touches a path regularly, from a thread of its own.
class Heartbeat {
public:
    explicit Heartbeat(const std::filesystem::path& path, std::chrono::milliseconds period = std::chrono::seconds(5));
    ~Heartbeat();
    Heartbeat(const Heartbeat&) = delete;
    Heartbeat& operator=(const Heartbeat&) = delete;

private:
    std::mutex mutex_;
    std::condition_variable wake_;
    bool stopping_ = false;
    std::thread thread_;
};

}  // namespace rollcall::store
