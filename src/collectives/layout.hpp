#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "collectives/collective.hpp"

// Where a call's data lies in a rank's two buffers. Offsets here are in bytes.

namespace rollcall {

/// The first holds the input out of place, and the second the output. In place, the larger holds both.
using Buffers = std::array<std::byte*, 2>;
using BufferBytes = std::array<std::uint64_t, 2>;

struct BufferOffset {
    int buffer;
    std::uint64_t offset;

    std::byte* in(const Buffers& buffers) const { return buffers[buffer] + offset; }
    BufferOffset plus(std::uint64_t bytes) const { return {buffer, offset + bytes}; }
    bool operator==(const BufferOffset&) const = default;
};

struct Copy {
    BufferOffset from;
    BufferOffset to;
    std::uint64_t bytes;
};

/// One rank's part in a call.
struct Layout {
    BufferOffset input;        ///< where the input is put beforehand
    std::optional<Copy> copy;  ///< the call's first step
    BufferOffset send;         ///< where the library reads the input
    BufferOffset output;
};

/// A transfer, with its address in the buffers.
struct Message {
    Direction direction;
    int peer;
    BufferOffset address;
    std::uint64_t count;
};

/// The `Call::count` for a size: a buffer that is cut into chunks has each rounded down to 16 bytes.
std::uint64_t count_for(const Collective& collective, int ranks, DataType type, std::uint64_t bytes);

/// The size that the table shows: that of the larger buffer.
std::uint64_t bytes_of(const Call& call);

BufferBytes buffer_bytes(const Call& call);
Layout layout_of(const Call& call, int rank);

bool has_input(const Call& call, int rank);

/// Empty for a rank that receives nothing.
std::vector<Segment> expected_output(const Call& call, int rank);

/// The collective's rounds, without empty transfers and those from a rank to itself at the same address.
std::vector<std::vector<Message>> messages_of(const Call& call, int rank);

}  // namespace rollcall
