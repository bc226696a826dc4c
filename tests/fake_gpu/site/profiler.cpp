// A profiler such as a site might have installed. It logs what it is told.

#include <unistd.h>

#include <cstring>

#include "nccl/plugin_api.hpp"
#include "site/site_log.hpp"

namespace {

using namespace fake_gpu;

template <int version>
int init_v1(void** context, int* mask) {
    const char* const asked = std::getenv("FAKE_SITE_EVENTS");
    *mask = asked != nullptr ? static_cast<int>(std::strtol(asked, nullptr, 10)) : plugin::coll_event;
    *context = mask;
    site::log("profiler init version={}", version);
    return 0;
}

int init_v4(void** context, int* mask, const char* /*name*/, std::uint64_t /*id*/, int /*nodes*/, int /*ranks*/,
            int /*rank*/, plugin::Logger /*logger*/) {
    return init_v1<4>(context, mask);
}

template <int version>
int init_v5(void** context, std::uint64_t /*id*/, int* mask, const char* /*name*/, int /*nodes*/, int /*ranks*/,
            int /*rank*/, plugin::Logger /*logger*/) {
    return init_v1<version>(context, mask);
}

/// An event's handle is its name.
const char* name_of_event(std::uint64_t type) {
    switch (type) {
        case plugin::group_event: return "group";
        case plugin::coll_event: return "coll";
        case plugin::p2p_event: return "p2p";
        case plugin::group_api_event: return "group_api";
        case plugin::coll_api_event: return "coll_api";
        case plugin::p2p_api_event: return "p2p_api";
        case plugin::kernel_launch_event: return "kernel_launch";
        default: return "other";
    }
}

std::string describe(const plugin::CollV1& coll) {
    return fmt::format(" function={} count={} algo={} proto={} channels={}", coll.function, coll.count, coll.algorithm,
                       coll.protocol, coll.most_channels);
}

std::string describe(const auto& coll) {
    return fmt::format(" function={} count={} algo={} proto={} channels={}", coll.arguments.function,
                       coll.arguments.count, coll.choice.algorithm, coll.choice.protocol, coll.choice.channels);
}

template <class Coll>
int start(void* /*context*/, void** handle, plugin::Event* event) {
    const auto [type, parent, rank] = event->head;
    Coll coll{};
    std::memcpy(&coll, event->details, sizeof coll);
    site::log("profiler {} parent={} rank={} main_thread={:d}{}", name_of_event(type),
              parent != nullptr ? static_cast<const char*>(parent) : "none", rank, gettid() == getpid(),
              type == plugin::coll_event ? describe(coll) : "");
    *handle = const_cast<char*>(name_of_event(type));
    return 0;
}

int stop(void* handle) {
    site::log("profiler stop {}", static_cast<const char*>(handle));
    return 0;
}

int record_state(void* /*handle*/, int /*state*/, void* /*arguments*/) { return 0; }

int finalize(void* /*context*/) {
    site::log("profiler finalize");
    return 0;
}

}  // namespace

#define EXPORT_PROFILER(version, member, init, Coll)                                  \
    [[gnu::visibility("default")]] plugin::Profiler ncclProfiler_v##version {         \
        "site", {.member = (init)}, start<plugin::Coll>, stop, record_state, finalize \
    }

extern "C" {
EXPORT_PROFILER(1, init_v1, init_v1<1>, CollV1);
EXPORT_PROFILER(2, init_v1, init_v1<2>, CollV2);
EXPORT_PROFILER(3, init_v1, init_v1<3>, CollV3);
EXPORT_PROFILER(4, init_v4, init_v4, CollV4);
EXPORT_PROFILER(5, init_v5, init_v5<5>, CollV4);
EXPORT_PROFILER(6, init_v5, init_v5<6>, CollV4);
}
