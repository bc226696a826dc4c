#pragma once

#include <cstddef>
#include <cstdint>

// The layouts of NCCL's plugin interfaces, after src/include/plugin of NCCL 2.30.7. They are declared apart from the
// product's on purpose, so that a mistake in either shows in the tests. Results and enumerations are plain ints.
namespace fake_gpu::plugin {

using Logger = void (*)(int level, unsigned long subsystems, const char* file, int line, const char* format, ...);

struct TunerV2 {
    const char* name;
    int (*init)(std::size_t ranks, std::size_t nodes, Logger, void** context);
    int (*choose)(void* context, int function, std::size_t bytes, int has_collnet, int has_nvls, int pipelined,
                  int* algorithm, int* protocol, int* channels);
    int (*finalize)(void* context);
};

struct TunerV3 {
    const char* name;
    int (*init)(std::size_t ranks, std::size_t nodes, Logger, void** context);
    int (*choose)(void* context, int function, std::size_t bytes, int pipelined, float** costs, int algorithms,
                  int protocols, int* channels);
    int (*finalize)(void* context);
};

using ChooseFromV4 = int (*)(void* context, int function, std::size_t bytes, int pipelined, float** costs,
                             int algorithms, int protocols, int is_registered, int* channels);

struct TunerV4 {
    const char* name;
    int (*init)(std::size_t ranks, std::size_t nodes, Logger, void** context);
    ChooseFromV4 choose;
    int (*finalize)(void* context);
};

struct NvlinkDomains {
    int count;
    int least_ranks;
    int most_ranks;
};

struct TunerV5 {
    const char* name;
    int (*init)(void** context, std::uint64_t id, std::size_t ranks, std::size_t nodes, Logger, NvlinkDomains*,
                double* constants);
    ChooseFromV4 choose;
    int (*finalize)(void* context);
};

struct TunerV6 {
    TunerV5 base;
    int (*chunk_size)(void* context, int function, std::size_t bytes, int algorithm, int protocol, int channels,
                      std::size_t* chunk_bytes);  ///< may be null
};

// The types of events, which are also the bits of the activation mask.
constexpr int group_event = 1 << 0;
constexpr int coll_event = 1 << 1;
constexpr int p2p_event = 1 << 2;
constexpr int proxy_op_event = 1 << 3;
constexpr int proxy_step_event = 1 << 4;
constexpr int kernel_channel_event = 1 << 6;
constexpr int net_event = 1 << 7;
constexpr int group_api_event = 1 << 8;
constexpr int coll_api_event = 1 << 9;
constexpr int p2p_api_event = 1 << 10;
constexpr int kernel_launch_event = 1 << 11;

// States of a group_api_event.
constexpr int group_start_returned = 23;
constexpr int group_end_called = 24;

/// A descriptor begins with a type of 8 bits, or from version 5 of 64. On a little-endian machine they are alike.
struct EventHead {
    std::uint64_t type;
    void* parent;
    int rank;
};

/// What the details of a coll_event or a p2p_event begin with before version 4.
struct CommunicatorName {
    const char* name;
    std::uint64_t hash;
};

struct CollV1 {
    CommunicatorName communicator;
    std::uint64_t sequence;
    std::uint8_t function;
    const void* send;
    void* recv;
    std::size_t count;
    int root;
    std::uint8_t type;
    std::uint32_t op;
    std::size_t traffic_bytes;
    std::uint8_t most_channels, warps, algorithm, protocol;
    int is_collnet, is_nvls;
};

struct CollArguments {
    std::uint64_t sequence;
    const char* function;
    const void* send;
    void* recv;
    std::size_t count;
    int root;
    const char* type;
};

struct CollChoice {
    std::uint8_t channels, warps;
    const char* algorithm;
    const char* protocol;
};

struct CollV2 {
    CommunicatorName communicator;
    CollArguments arguments;
    std::size_t traffic_bytes;
    CollChoice choice;
};

struct CollV3 {
    CommunicatorName communicator;
    CollArguments arguments;
    CollChoice choice;
};

struct CollV4 {
    CollArguments arguments;
    CollChoice choice;
    void* group;  ///< from version 5
};

struct P2pV1 {
    CommunicatorName communicator;
    std::uint8_t function;
    void* buffer;
    std::uint8_t type;
    std::size_t count;
    int peer;
};

struct P2pV4 {
    const char* function;
    void* buffer;
    const char* type;
    std::size_t count;
    int peer;
    std::uint8_t channels;
    void* group;  ///< from version 5
};

/// Also of version 3. Both end at `peer`.
struct P2pV2 {
    CommunicatorName communicator;
    P2pV4 details;
};

struct GroupApi {
    bool is_captured;
    int depth;
};

struct CollApi {
    const char* function;
    std::size_t count;
    const char* type;
    int root;
    void* stream;
    bool is_captured;
};

struct P2pApi {
    const char* function;
    std::size_t count;
    const char* type;
    void* stream;
    bool is_captured;
};

/// As large as the largest descriptor, so that a plugin may copy it whole.
struct Event {
    EventHead head;
    alignas(8) std::byte details[128];
};

using InitV1 = int (*)(void** context, int* mask);
using InitV4 = int (*)(void** context, int* mask, const char* name, std::uint64_t id, int nodes, int ranks, int rank,
                       Logger);
using InitV5 = int (*)(void** context, std::uint64_t id, int* mask, const char* name, int nodes, int ranks, int rank,
                       Logger);

/// Of every version.
struct Profiler {
    const char* name;
    union {
        InitV1 init_v1;
        InitV4 init_v4;
        InitV5 init_v5;
    };
    int (*start)(void* context, void** handle, Event*);
    int (*stop)(void* handle);
    int (*record_state)(void* handle, int state, void* arguments);
    int (*finalize)(void* context);
};

}  // namespace fake_gpu::plugin
