#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "nccl/choice.hpp"

namespace fake_gpu {

enum class Kind {
    allreduce,
    allgather,
    reducescatter,
    broadcast,
    reduce,
    alltoall,
    gather,
    scatter,
    send,
    recv,
    window
};
// Numbered as NCCL numbers them; older headers lack some.
enum class Type { int8, uint8, int32, uint32, int64, uint64, half, float32, float64, bfloat16, f8e4m3, f8e5m2 };
enum class Op { sum, prod, max, min, avg, mulsum, none };

constexpr auto kind_names =
    std::to_array<std::string_view>({"allreduce", "allgather", "reducescatter", "broadcast", "reduce", "alltoall",
                                     "gather", "scatter", "send", "recv", "window"});
constexpr auto type_names = std::to_array<std::string_view>(
    {"int8", "uint8", "int32", "uint32", "int64", "uint64", "half", "float", "double", "bfloat16", "f8e4m3", "f8e5m2"});
constexpr auto op_names = std::to_array<std::string_view>({"sum", "prod", "max", "min", "avg", "mulsum", "none"});

constexpr std::string_view name_of(Kind kind) { return kind_names[static_cast<int>(kind)]; }
constexpr std::string_view name_of(Type type) { return type_names[static_cast<int>(type)]; }
constexpr std::string_view name_of(Op op) { return op_names[static_cast<int>(op)]; }

constexpr std::size_t size_of(Type type) {
    constexpr std::size_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    return sizes[static_cast<int>(type)];
}

/// What the ranks of a call must agree on. A buffer holds no chunk of `count` elements, one, or one for each rank.
struct Signature {
    Kind kind = Kind::allreduce;
    Type type = Type::int8;
    Op op = Op::none;
    int root = -1;
    std::uint64_t count = 0;
    Choice choice;  ///< made when the group ends

    bool operator==(const Signature&) const = default;

    bool point_to_point() const { return kind == Kind::send || kind == Kind::recv; }
    std::size_t chunk_bytes() const { return count * size_of(type); }

    std::size_t input_chunks(int rank, int ranks) const {
        switch (kind) {
            case Kind::reducescatter:
            case Kind::alltoall: return ranks;
            case Kind::broadcast: return rank == root ? 1 : 0;
            case Kind::scatter: return rank == root ? ranks : 0;
            case Kind::recv: return 0;
            default: return 1;
        }
    }

    std::size_t output_chunks(int rank, int ranks) const {
        switch (kind) {
            case Kind::allgather:
            case Kind::alltoall: return ranks;
            case Kind::reduce: return rank == root ? 1 : 0;
            case Kind::gather: return rank == root ? ranks : 0;
            case Kind::send: return 0;
            default: return 1;
        }
    }
};

/// One element of any type.
using Scalar = std::array<std::byte, 8>;

/// How many times a rank's contribution to a reduction counts, between two byte offsets of each chunk.
struct Weight {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::uint64_t times = 1;
};

/// How the program made a call, which matters to plugins.
struct Origin {
    const void* send = nullptr;
    void* recv = nullptr;
    void* stream = nullptr;
    bool is_captured = false;
    bool is_registered = false;
    bool is_symmetric = false;  ///< NCCL would run a symmetric kernel, which has no algorithm

    // Set by the profiler.
    int event_mask = 0;
    void* api_event = nullptr;
    bool fires_on_stream = false;  ///< for the whole group, in its first call
};

/// One rank's part in a call, with its buffers checked and resolved.
struct Call {
    Signature signature;
    int peer = -1;
    Scalar scalar{};  ///< of a mulsum
    std::span<std::byte> input;
    std::span<std::byte> output;
    Weight weight;
    Origin origin;
    int most_channels = 0;   ///< that it was given; the choice has those that it uses
    double modelled_us = 0;  ///< of its choice, before noise and drift

    bool involves(int rank) const { return !signature.point_to_point() || peer == rank; }
};

}  // namespace fake_gpu
