#include "store/holders.hpp"

#include <fcntl.h>
#include <mntent.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <memory>
#include <sstream>
#include <vector>

namespace rollcall::store {
namespace {

// The kernel grants it only when the file is open nowhere else.
bool can_lease(int descriptor) {
    // Whoever opens the file during the lease signals us, and the usual SIGIO would end the process.
    if (fcntl(descriptor, F_SETSIG, SIGURG) != 0) return false;
    return fcntl(descriptor, F_SETLEASE, F_WRLCK) == 0 && fcntl(descriptor, F_SETLEASE, F_UNLCK) == 0;
}

/// Empty when it cannot be told.
std::string file_system_of(const std::filesystem::path& path) {
    std::error_code error;
    const std::string real = std::filesystem::canonical(path, error).string() + "/";
    const auto close_list = [](FILE* list) { endmntent(list); };
    const std::unique_ptr<FILE, decltype(close_list)> list(setmntent("/proc/self/mounts", "re"), close_list);
    if (error || !list) return {};

    std::string found;
    std::size_t longest = 0;
    mntent entry{};
    std::vector<char> line(PATH_MAX * std::size_t{4});
    while (getmntent_r(list.get(), &entry, line.data(), static_cast<int>(line.size())) != nullptr) {
        std::string folder = entry.mnt_dir;
        if (!folder.ends_with('/')) folder += '/';
        // Of two mounts on one folder, the later is on top.
        if (!real.starts_with(folder) || folder.size() < longest) continue;
        longest = folder.size();
        found = entry.mnt_type;
    }
    return found;
}

}  // namespace

bool sees_every_reader(std::string_view file_system, std::string_view nfsd_statistics) {
    constexpr std::array local{"btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"};
    // The line `th N ...` counts the server's threads.
    const bool serves_nfs = !nfsd_statistics.empty() && nfsd_statistics.find("\nth 0 ") == std::string_view::npos;
    return !serves_nfs && std::ranges::find(local, file_system) != local.end();
}

bool is_sole_holder(const Descriptor& file, const std::filesystem::path& path) {
    std::ostringstream nfsd_statistics;
    nfsd_statistics << std::ifstream("/proc/net/rpc/nfsd").rdbuf();
    if (!sees_every_reader(file_system_of(path), nfsd_statistics.str())) return false;
    // A container cannot see that its host serves NFS, but it does meet the lock of a reader on another host.
    if (flock(file.number(), LOCK_EX | LOCK_NB) != 0 || flock(file.number(), LOCK_UN) != 0) return false;
    return can_lease(file.number());
}

}  // namespace rollcall::store
