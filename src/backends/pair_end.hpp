#pragma once

#include "backends/communicator.hpp"
#include "core/errors.hpp"

namespace rollcall {

/// How one rank meets another for one experiment.
struct PeerInfo {
    int member = 0;  ///< 0 or 1
    int peer_process = 0;
    int round = 0;
    std::vector<std::uint8_t> unique_id;  ///< member 0's
};

/// A call was given up at its deadline. Its buffers may still be read and written, so they must not be used again.
class TransferTimeout : public Failure {
public:
    using Failure::Failure;
};

/// One rank, which pairs up with one other after another, with no part for the rest of the job. It throws Failure.
class PairEnd {
public:
    virtual ~PairEnd() = default;

    virtual Communicator& communicator() = 0;
    /// What the other must be given before they join.
    virtual std::vector<std::uint8_t> make_unique_id() = 0;
    virtual void connect(const PeerInfo& peer_info) = 0;
    /// For a collective of two that goes by send and receive. In place of the lane's.
    virtual std::unique_ptr<Operation> prepare(const Call& call) = 0;
    /// Once both have finished.
    virtual void disconnect() = 0;
};

/// Its calls may block for ever, and it changes the environment. So it is for a process of its own.
std::unique_ptr<PairEnd> make_nccl_pair_end(const Rank& rank, bool shares_gpu);

/// A call throws Abandoned after `timeout_s`, unless that is 0. `heartbeat` is called now and then while it waits.
std::unique_ptr<PairEnd> make_mpi_pair_end(const Rank& rank, double timeout_s, std::function<void()> heartbeat);

}  // namespace rollcall
