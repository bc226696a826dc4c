// The search follows src/plugin/{plugin_open,tuner,profiler}.cc of NCCL 2.30.7, and src/misc of the releases before
// 2.26.

#include "nccl/plugin_library.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <mutex>
#include <span>

#include "common/settings.hpp"
#include "nccl/debug_log.hpp"
#include "nccl/errors.hpp"

namespace fake_gpu {
namespace {

// The first NCCL that looks for each version of an interface. The source of 2.32 was not read: its tuner of version 7
// is taken to have the functions of version 6.
constexpr int never_sought = 999999;
constexpr int first_with_tuner[] = {never_sought, never_sought, 22100, 22200, 22400, 22800, 23000, 23200};
constexpr int first_with_profiler[] = {never_sought, 22300, 22400, 22600, 22700, 22800, 22900};

struct LoadedPlugin {
    void* library = nullptr;
    const void* symbol = nullptr;
    int version = 0;
    int users = 0;
    bool has_failed = false;
};

struct LoadedPlugins {
    std::mutex mutex;
    std::array<LoadedPlugin, 2> by_kind;
};

void* open_named(const std::string& name) {
    const bool is_static = nccl_version() >= 22200 && strncasecmp(name.c_str(), "STATIC_PLUGIN", name.size()) == 0;
    return dlopen(is_static ? nullptr : name.c_str(), RTLD_NOW | RTLD_LOCAL);
}

void* open_plugin(std::string_view kind, std::string_view name) {
    if (name.empty()) return open_named(fmt::format("libnccl-{}.so", kind));
    if (void* library = open_named(std::string(name))) return library;
    if (kind == "profiler" && nccl_version() < 22600) return nullptr;
    return open_named(fmt::format("libnccl-{}-{}.so", kind, name));
}

/// From 2.26 it must be one that NCCL has kept as its network.
void* open_net_plugin() {
    const std::string_view names = setting("NCCL_NET_PLUGIN").value_or("");
    if (nccl_version() < 22600) return open_plugin("net", names);
    if (same_word(names, "none")) return nullptr;
    for (const auto name : nccl_version() >= 22700 ? split(names, ',') : std::vector{names}) {
        void* const library = open_plugin("net", name);
        if (library == nullptr) continue;
        for (int version = 6; version <= 12; ++version) {
            if (dlsym(library, fmt::format("ncclNetPlugin_v{}", version).c_str()) != nullptr) return library;
        }
        dlclose(library);
    }
    return nullptr;
}

LoadedPlugin search_for(PluginKind kind, int device) {
    const bool is_tuner = kind == PluginKind::tuner;
    const auto first_with = is_tuner ? std::span<const int>(first_with_tuner) : first_with_profiler;
    const std::string_view name = setting(is_tuner ? "NCCL_TUNER_PLUGIN" : "NCCL_PROFILER_PLUGIN").value_or("");
    if (nccl_version() < std::ranges::min(first_with) || (nccl_version() >= 22800 && same_word(name, "none")))
        return {.has_failed = true};

    void* library = open_plugin(is_tuner ? "tuner" : "profiler", name);
    if (library == nullptr && (is_tuner || nccl_version() >= 22800)) library = open_net_plugin();
    if (library == nullptr) return {.has_failed = true};
    for (int version = static_cast<int>(first_with.size()) - 1; version > 0; --version) {
        if (nccl_version() < first_with[version]) continue;
        const std::string symbol_name = fmt::format("{}_v{}", is_tuner ? "ncclTunerPlugin" : "ncclProfiler", version);
        const void* const symbol = dlsym(library, symbol_name.c_str());
        if (symbol == nullptr) continue;
        log_info(is_tuner ? "INIT,TUNING" : "INIT", device,
                 fmt::format("{} {} (v{})", is_tuner ? "TUNER/Plugin: Using" : "PROFILER/Plugin: Loaded",
                             *static_cast<const char* const*>(symbol), version));
        return {library, symbol, version};
    }
    dlclose(library);
    return {.has_failed = true};
}

}  // namespace

PluginLibrary::PluginLibrary(PluginKind kind, int device) : kind_(kind) {
    auto& plugins = never_destroyed<LoadedPlugins>();
    const std::scoped_lock lock(plugins.mutex);
    LoadedPlugin& loaded = plugins.by_kind[static_cast<int>(kind)];
    if (!loaded.has_failed && loaded.users == 0) loaded = search_for(kind, device);
    if (loaded.has_failed) return;
    // Only the communicator that opened a tuner releases it, so a tuner that two have used stays open.
    releases_ = loaded.users++ == 0 || kind == PluginKind::profiler;
    version_ = loaded.version;
    symbol_ = loaded.symbol;
}

PluginLibrary::~PluginLibrary() {
    auto& plugins = never_destroyed<LoadedPlugins>();
    const std::scoped_lock lock(plugins.mutex);
    LoadedPlugin& loaded = plugins.by_kind[static_cast<int>(kind_)];
    if (releases_ && --loaded.users == 0) dlclose(loaded.library);
}

// NOLINTNEXTLINE(modernize-avoid-variadic-functions): NCCL's interface
void log_for_plugin(int level, unsigned long subsystems, const char* /*file*/, int /*line*/, const char* format, ...) {
    constexpr int warning = 2;
    constexpr int info = 3;
    constexpr auto names =
        std::to_array<std::string_view>({"INIT", "COLL", "P2P", "SHM", "NET", "GRAPH", "TUNING", "ENV", "ALLOC", "CALL",
                                         "PROXY", "NVLS", "BOOTSTRAP", "REG", "PROFILE"});
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    std::vector<std::string_view> named;
    for (std::size_t bit = 0; bit < names.size(); ++bit) {
        if ((subsystems >> bit & 1) != 0) named.push_back(names[bit]);
    }
    if (level == warning) log_warning(text);
    if (level == info) log_info(fmt::format("{}", fmt::join(named, ",")), device_of_thread(), text);
}

}  // namespace fake_gpu
