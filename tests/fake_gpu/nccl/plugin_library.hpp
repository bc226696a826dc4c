#pragma once

#include <cstdint>

namespace fake_gpu {

enum class PluginKind { tuner, profiler };

/// What a plugin is told of a communicator.
struct CommunicatorFacts {
    std::uint64_t id;
    int rank;
    int ranks;
    int nodes;
    int device;
};

/// One communicator's use of the process's tuner or profiler. As in NCCL, a search that fails is never repeated, and
/// one that succeeds is repeated only after the library has been closed.
class PluginLibrary {
public:
    PluginLibrary(PluginKind kind, int device);
    ~PluginLibrary();
    PluginLibrary(const PluginLibrary&) = delete;
    PluginLibrary& operator=(const PluginLibrary&) = delete;

    /// Of the interface; 0 if there is no plugin.
    int version() const { return version_; }

    template <class Interface>
    const Interface& as() const {
        return *static_cast<const Interface*>(symbol_);
    }

private:
    PluginKind kind_;
    int version_ = 0;
    const void* symbol_ = nullptr;
    bool releases_ = false;
};

/// NCCL's ncclDebugLog.
[[gnu::format(printf, 5, 6)]] void log_for_plugin(int level, unsigned long subsystems, const char* file, int line,
                                                  const char* format, ...);

}  // namespace fake_gpu
