#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

#include "store/heartbeat.hpp"
#include "store/owner.hpp"

namespace rollcall::store {

/// The exclusive right to replace a results file. It uses folder renames, because flock may not exclude other hosts.
/// The holder is the process whose work directory is inside `FILE.lock`.
///
/// Breaking a lock moves the work directory away, so its holder cannot publish afterwards. Breaking the lock of a
/// process that is still alive therefore costs time, but never data.
class Lock {
public:
    static constexpr std::chrono::seconds stale_after{30};

    /// Throws Failure when one holder keeps the lock for all of `timeout`, or after five times that in all.
    explicit Lock(const std::filesystem::path& file, std::chrono::milliseconds timeout = 2 * stale_after);
    ~Lock();
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;

    const std::filesystem::path& work_dir() const { return work_dir_; }
    bool held() const;

    /// Throws Failure unless the caller could make a lock for `file`. Leaves nothing behind.
    static void require_possible(const std::filesystem::path& file);

private:
    void acquire(std::chrono::milliseconds timeout);
    void release();

    std::filesystem::path file_;
    Owner owner_;
    std::filesystem::path claim_;
    std::filesystem::path work_dir_;
    std::optional<Heartbeat> heartbeat_;
};

}  // namespace rollcall::store
