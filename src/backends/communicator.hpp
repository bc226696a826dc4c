#pragma once

#include "backends/device.hpp"
#include "core/records.hpp"

namespace rollcall {

/// A rank's position in a communicator. A split job has one communicator for each group.
struct CommRank {
    int rank = 0;  ///< in the job
    int group = 0;
    int member = 0;   ///< in the communicator, which is the number that a `Call` uses
    int members = 1;  ///< the size of the communicator
};

/// The positions of the ranks of `process`, in the order of the job's ranks.
std::vector<CommRank> comm_ranks_of(const std::vector<Rank>& ranks, int process);

/// A collective call that has been prepared, so that a timed loop only has to enqueue it.
class Operation {
public:
    virtual ~Operation() = default;

    /// Makes one or more calls as one NCCL group. For each call, `buffers` has one entry for each local rank.
    virtual void enqueue(std::span<const Buffers> buffers) = 0;
    /// Enqueues the calls between events 0 and 1 of `streams`, which must be the communicator's streams.
    virtual void enqueue_between_events(std::span<Stream* const> streams, std::span<const Buffers> buffers);
};

/// The ranks of a communicator that one thread drives. They are its local ranks, and `local` numbers them from 0.
/// Each enqueues its calls on a stream that it was given, and that other communicators may use too.
class Communicator {
public:
    /// `streams` has one stream for each rank.
    Communicator(std::span<const CommRank> comm_ranks, std::span<Stream* const> streams)
        : comm_ranks_(comm_ranks.begin(), comm_ranks.end()), streams_(streams.begin(), streams.end()) {}
    virtual ~Communicator() = default;
    Communicator(const Communicator&) = delete;
    Communicator& operator=(const Communicator&) = delete;

    std::span<const CommRank> comm_ranks() const { return comm_ranks_; }
    std::span<Stream* const> streams() const { return streams_; }
    Stream& stream(int local) const { return *streams_[local]; }

    /// Whether calls return before they have run. The host then cannot see how far a loop has got.
    virtual bool queues_work() const = 0;
    /// Whether an in-place reducescatter leaves the other ranks' chunks of its input unchanged.
    virtual bool preserves_other_chunks() const = 0;

    /// Registers each local rank's buffers, which came from `Allocator::library`, if `-R` asks for that. Every thread
    /// of every process must call it. Returns false if the library declined.
    virtual bool register_buffers(std::span<const Buffers> buffers, const BufferBytes& bytes) = 0;

    /// `calls` has one call for each local rank, because their groups may differ in size.
    virtual std::unique_ptr<Operation> prepare(std::span<const Call> calls) = 0;
    /// Prepares a call that can overlap with the calls of other communicators. Only the ranks in `locals` make it, and
    /// `calls` and the operation's buffers have an entry for each of those. The call must be out of place. Even if
    /// `queues_work` is false, call `wait` before giving the streams any work other than such calls and events.
    virtual std::unique_ptr<Operation> prepare_overlapping(std::span<const int> locals,
                                                           std::span<const Call> calls) = 0;
    /// Allgathers one value from each rank, and waits. Returns, for each local rank, one value for each member that
    /// the library says its communicator has.
    virtual std::vector<std::vector<std::uint64_t>> allgather_values(std::span<const std::uint64_t> values) = 0;

    /// Returns when the calls, and all other work on the streams, have run. Throws Failure if a call of this
    /// communicator has failed.
    virtual void wait() = 0;
    /// Whether the local rank's stream has reached that event. Call it in a loop to wait, because the calls may
    /// advance only meanwhile. Throws Failure like `wait`.
    virtual bool has_reached(int local, std::size_t event) = 0;

    /// Enqueues a one-byte allreduce, so that the next work starts at the same time on every rank. It does nothing
    /// unless `ProcessCommunicator::prepare_alignment` found that the control plane's barrier is not enough.
    virtual void align() = 0;
    /// Waits, and returns whether any of those allreduces has given a wrong result since the last time it was called.
    virtual bool take_alignment_error(int local) = 0;

protected:
    void set_comm_rank(int local, const CommRank& comm_rank) { comm_ranks_[local] = comm_rank; }

private:
    std::vector<CommRank> comm_ranks_;
    std::vector<Stream*> streams_;
};

/// The ranks on whose streams wrong data has been found, in ascending order. Any thread may call it.
std::vector<int> ranks_with_failed_verifications(const std::vector<const Communicator*>& communicators);

}  // namespace rollcall
