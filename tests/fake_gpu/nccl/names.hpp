#pragma once

#include "nccl/call.hpp"

// The numbers and names that NCCL gives to its plugins and prints in its log.
namespace fake_gpu {

/// A value of ncclFunc_t.
constexpr int nccl_function(Kind kind) {
    constexpr int numbers[] = {4, 2, 3, 0, 1, 8, 10, 9, 6, 7, -1};
    return numbers[static_cast<int>(kind)];
}

/// The functions with a lower number have an algorithm. NCCL turns the others into sends and receives.
constexpr int tuned_function_count = 5;

constexpr auto nccl_function_names =
    std::to_array<const char*>({"Broadcast", "Reduce", "AllGather", "ReduceScatter", "AllReduce", "SendRecv", "Send",
                                "Recv", "AlltoAll", "Scatter", "Gather"});

constexpr const char* nccl_name(Kind kind) { return nccl_function_names.at(nccl_function(kind)); }

constexpr const char* nccl_name(Type type) {
    constexpr const char* names[] = {"ncclInt8",    "Unknown",      "ncclInt32",      "ncclUint32",
                                     "ncclInt64",   "ncclUint64",   "ncclFloat16",    "ncclFloat32",
                                     "ncclFloat64", "ncclBfloat16", "ncclFloat8e4m3", "ncclFloat8e5m2"};
    return names[static_cast<int>(type)];
}

/// NCCL gathers and broadcasts bytes, whatever the type.
constexpr Type type_in_nccl(const Signature& call) {
    return call.kind == Kind::allgather || call.kind == Kind::broadcast ? Type::int8 : call.type;
}

constexpr const char* nccl_name(Algorithm algorithm) {
    constexpr const char* names[] = {"TREE", "RING", "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS", "NVLS_TREE", "PAT"};
    return names[static_cast<int>(algorithm)];
}

constexpr const char* nccl_name(Protocol protocol) {
    constexpr const char* names[] = {"LL", "LL128", "SIMPLE"};
    return names[static_cast<int>(protocol)];
}

}  // namespace fake_gpu
