#pragma once

#include "backends/communicator.hpp"
#include "core/errors.hpp"

namespace rollcall {

/// What one rank needs to connect to its peer for one experiment.
struct PeerInfo {
    int member = 0;  ///< 0 or 1
    int peer_process = 0;
    int round = 0;
    std::vector<std::uint8_t> unique_id;  ///< made by member 0
};

/// A call has timed out. The library may still read and write its buffers, so they must not be used again.
class TransferTimeout : public Failure {
public:
    using Failure::Failure;
};

/// One end of a communicator of two ranks. It connects to one peer after another, and the rest of the job takes no
/// part. Errors are thrown as Failure.
class PairEnd {
public:
    virtual ~PairEnd() = default;

    virtual Communicator& communicator() = 0;
    /// Member 0 calls this, and both members pass the id to `connect`.
    virtual std::vector<std::uint8_t> make_unique_id() = 0;
    virtual void connect(const PeerInfo& peer_info) = 0;
    /// Prepares a collective that consists of sends and receives. Use it instead of the communicator's `prepare`.
    virtual std::unique_ptr<Operation> prepare(const Call& call) = 0;
    /// Call it only after both ends have finished their calls.
    virtual void disconnect() = 0;
};

/// A call throws TransferTimeout after `timeout_s`, unless that is 0. While it waits, it calls `heartbeat` regularly.
std::unique_ptr<PairEnd> make_mpi_pair_end(const Rank& rank, double timeout_s, std::function<void()> heartbeat);

}  // namespace rollcall
