#pragma once

#include <vector>

#include "nccl/call.hpp"
#include "nccl/socket.hpp"

namespace fake_gpu {

/// Precedes every payload, so that ranks which disagree are caught before either uses the other's data.
struct Header {
    Signature signature;
    Weight weight;
};

enum class Direction { out, in };

struct Message {
    Direction direction = Direction::out;
    int peer = 0;
    Header header;  ///< of an incoming message: what is expected, and afterwards what came
    std::span<std::byte> payload;
};

/// One rank's sockets to all the others.
class Mesh {
public:
    Mesh(int rank, std::vector<Socket> links) : rank_(rank), links_(std::move(links)) {}

    int rank() const { return rank_; }
    int ranks() const { return static_cast<int>(links_.size()); }

    /// Moves all the messages at once, keeping the order of those with the same peer and direction.
    void exchange(std::span<Message> messages) const;

    /// Fails the exchange in progress and all later ones, here and at the peers.
    void shut_down() const;

private:
    int rank_;
    std::vector<Socket> links_;
};

}  // namespace fake_gpu
