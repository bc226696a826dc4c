#include <dlfcn.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <link.h>
#include <net/if.h>
#include <zlib.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "core/text.hpp"
#include "programs/preflight/probes.hpp"

namespace rollcall::preflight {
namespace {

/// The library's path, or empty if it does not load. It stays loaded, since it may have started threads.
std::string file_of_library(const std::string& name) {
    void* const handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    link_map* map = nullptr;
    if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return "";
    std::error_code absent;
    const std::filesystem::path file = std::filesystem::canonical(map->l_name, absent);
    return absent ? map->l_name : file.string();
}

/// NCCL tries each name in the setting first as a file name, and then as the suffix of one.
std::string find_plugin(std::string_view kind, const std::string& setting) {
    if (to_lower(setting) == "none") return "none";
    std::vector<std::string> names;
    if (setting.empty()) names.push_back(fmt::format("libnccl-{}.so", kind));
    for (const std::string& name : split_text(setting, ',')) {
        if (!name.empty()) names.insert(names.end(), {name, fmt::format("libnccl-{}-{}.so", kind, name)});
    }
    for (const std::string& name : names) {
        if (std::string file = file_of_library(name); !file.empty()) return file;
    }
    return "none";
}

/// Empty if the file cannot be read.
std::string checksum_of(const std::string& file) {
    // A device or a pipe may have no end.
    if (std::error_code absent; !std::filesystem::is_regular_file(file, absent)) return "";
    std::ifstream stream(file, std::ios::binary);
    if (!stream) return "";
    uLong sum = 0;
    for (std::string block(1 << 16, '\0'); stream;) {
        stream.read(block.data(), std::ssize(block));
        sum = crc32_z(sum, reinterpret_cast<const Bytef*>(block.data()), stream.gcount());
    }
    return fmt::format("{:08x}", sum);
}

}  // namespace

Environment find_plugins(const Environment& nccl_settings) {
    Environment plugins;
    for (const auto& [kind, variable] : {std::pair{"net", "NCCL_NET_PLUGIN"}, {"tuner", "NCCL_TUNER_PLUGIN"}}) {
        const std::string file = find_plugin(kind, value_of(nccl_settings, variable));
        plugins[fmt::format("{}_plugin", kind)] = file;
        // Every release of a plugin has the same file name, so only a checksum tells them apart.
        const std::string checksum = file == "none" ? "" : checksum_of(file);
        if (!checksum.empty()) plugins[fmt::format("{}_plugin_crc32", kind)] = checksum;
    }
    return plugins;
}

std::vector<std::string> running_interfaces() {
    ifaddrs* first = nullptr;
    if (getifaddrs(&first) != 0) return {};
    std::set<std::string> names;
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
        const int family = each->ifa_addr == nullptr ? AF_UNSPEC : each->ifa_addr->sa_family;
        if ((family == AF_INET || family == AF_INET6) && (each->ifa_flags & IFF_RUNNING) != 0)
            names.insert(each->ifa_name);
    }
    freeifaddrs(first);
    return {names.begin(), names.end()};
}

}  // namespace rollcall::preflight
