#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "nccl/fault.hpp"
#include "nccl/names.hpp"
#include "nccl/plugin_api.hpp"
#include "nccl/plugin_library.hpp"

namespace fake_gpu {

/// One communicator's profiler plugin, if the process has one. It follows src/plugin/profiler.cc and enqueue.cc of
/// NCCL 2.30.7, and of the earlier releases where they differ.
class Profiler {
public:
    Profiler(const CommunicatorFacts& facts, bool uses_network);
    ~Profiler();
    Profiler(const Profiler&) = delete;
    Profiler& operator=(const Profiler&) = delete;

    /// In the program's call, inside `depth` groups, of which the innermost is NCCL's own.
    void called(Call& call, int depth) const;

    /// Around the end of the thread's outermost group.
    static void group_is_ending();
    static void group_has_ended();

    /// At the group's end, once the choices are made. The group's events fire now, each time that the stream reaches
    /// the calls, or never.
    void launched(std::span<QueuedCall> group, bool has_live_graph);
    void reached(std::span<const QueuedCall> group);

private:
    int version() const { return library_ ? library_->version() : 0; }
    const plugin::Profiler& functions() const { return library_->as<plugin::Profiler>(); }

    template <class Details>
    void* start(int type, void* parent, const Details& details) const;
    void stop(void* handle) const;
    void fire(std::span<const QueuedCall> group);
    void* start_collective(const Call& call, void* group) const;
    void* start_transfer(const Call& call, Kind direction, int peer, void* group) const;

    CommunicatorFacts facts_;
    bool uses_network_;
    std::optional<PluginLibrary> library_;
    void* context_ = nullptr;
    std::array<std::atomic<std::uint64_t>, tuned_function_count> sequence_{};
};

}  // namespace fake_gpu
