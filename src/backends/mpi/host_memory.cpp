#include "backends/mpi/host_memory.hpp"

#include <algorithm>
#include <fstream>
#include <optional>
#include <sstream>

#include "core/bytes.hpp"
#include "core/errors.hpp"

namespace rollcall {
namespace {

namespace fs = std::filesystem;

/// The number after the word `key` at the start of a line; with no key, the number that the file begins with.
std::optional<std::uint64_t> number_in(const fs::path& file, std::string_view key = "") {
    std::ifstream stream(file);
    for (std::string line, word; std::getline(stream, line);) {
        std::istringstream words(line);
        std::uint64_t number = 0;
        if ((key.empty() || (words >> word && word == key)) && words >> number) return number;
    }
    return std::nullopt;
}

struct CgroupFiles {
    const char* mount;
    const char* limit;
    const char* usage;
    const char* inactive_cache;
    const char* active_cache;
};

constexpr CgroupFiles version_1{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
                                "total_inactive_file", "total_active_file"};
constexpr CgroupFiles version_2{"sys/fs/cgroup", "memory.max", "memory.current", "inactive_file", "active_file"};

void limit_by_cgroup(const fs::path& group, const CgroupFiles& files, Memory& memory) {
    const auto limit = number_in(group / files.limit);
    if (!limit) return;
    // Cached files count as usage, but the kernel frees them when memory is needed.
    const std::uint64_t cache = number_in(group / "memory.stat", files.inactive_cache).value_or(0) +
                                number_in(group / "memory.stat", files.active_cache).value_or(0);
    const std::uint64_t usage = number_in(group / files.usage).value_or(0);
    const std::uint64_t in_use = usage - std::min(usage, cache);
    memory.total_bytes = std::min(memory.total_bytes, *limit);
    memory.free_bytes = std::min(memory.free_bytes, *limit - std::min(*limit, in_use));
}

}  // namespace

Memory host_memory(const fs::path& root) {
    const auto free_kib = number_in(root / "proc/meminfo", "MemAvailable:");
    const auto total_kib = number_in(root / "proc/meminfo", "MemTotal:");
    if (!free_kib || !total_kib)
        throw Failure("/proc/meminfo does not show the free memory. Check that /proc is mounted where the test runs.");
    Memory memory{*free_kib * KiB, *total_kib * KiB};

    std::ifstream groups(root / "proc/self/cgroup");
    for (std::string id, controllers, path;
         std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
        if (!controllers.empty() && controllers != "memory") continue;
        const CgroupFiles& files = controllers.empty() ? version_2 : version_1;
        fs::path group = root / files.mount;
        limit_by_cgroup(group, files, memory);
        for (const fs::path& name : fs::path(path).relative_path()) limit_by_cgroup(group /= name, files, memory);
    }
    memory.used_bytes = number_in(root / "proc/self/status", "VmRSS:").value_or(0) * KiB;
    memory.others_bytes = memory.total_bytes - std::min(memory.total_bytes, memory.free_bytes + memory.total_bytes / 8);
    return memory;
}

}  // namespace rollcall
