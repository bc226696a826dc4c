#pragma once

#include <functional>
#include <memory>
#include <span>

#include "collectives/layout.hpp"
#include "core/records.hpp"
#include "kernels/evidence.hpp"

// What a sweep needs of GPUs or of host memory. Work may only be queued: it runs in order for each rank, and has run
// once `wait` returns. Everything throws Failure.

namespace rollcall {

struct Memory {
    std::uint64_t free_bytes = 0;
    std::uint64_t total_bytes = 0;
    std::uint64_t used_bytes = 0;    ///< only its changes have a meaning
    std::uint64_t others_bytes = 0;  ///< that other programs appear to hold

    static void fields(auto& self, auto&& visit) {
        visit("free_bytes", self.free_bytes);
        visit("total_bytes", self.total_bytes);
        visit("used_bytes", self.used_bytes);
        visit("others_bytes", self.others_bytes);
    }
};

/// The most that any of some ranks' use has grown by.
std::uint64_t largest_growth(const std::vector<Memory>& before, const std::vector<Memory>& after);

/// A rank's place in its group. A `Call` and its layout know only the group's own numbering.
struct CommRank {
    int rank = 0;
    int group = 0;
    int member = 0;
    int members = 1;
};

/// The places of `process`'s ranks.
std::vector<CommRank> comm_ranks_of(const std::vector<Rank>& ranks, int process);

/// Where a GPU's buffers come from: `cudaMalloc`, or `ncclMemAlloc` where NCCL has it, as in nccl-tests.
enum class Allocator { runtime, library };

class Communicator;

/// A call with all its preparation done, so that a timed loop holds nothing else.
class Operation {
public:
    virtual ~Operation() = default;

    /// `buffers` holds an entry for each of the lane's ranks, once for each call to make. The calls go as one group.
    virtual void enqueue(std::span<const Buffers> buffers) = 0;
    /// The same, between marks 0 and 1 of the lane that prepared it.
    virtual void enqueue_between_events(Communicator& communicator, std::span<const Buffers> buffers);
};

/// Work that was recorded rather than run.
class Graph {
public:
    virtual ~Graph() = default;

    virtual void launch() = 0;
};

/// The ranks that one thread drives, which `local` numbers from 0.
class Communicator {
public:
    virtual ~Communicator() = default;

    virtual std::span<const CommRank> comm_ranks() const = 0;

    virtual Memory memory(int local) = 0;
    /// Zeroed. They last as long as the back end.
    virtual Buffers allocate(int local, const BufferBytes& bytes, Allocator allocator) = 0;
    /// Registers all that was allocated, if the method asks for it. Every lane of every process calls it at once.
    /// Returns false when the library declined.
    virtual bool register_buffers() = 0;

    virtual void fill(int local, const kernels::Pattern& pattern, const kernels::Region& region, kernels::Ink ink) = 0;
    virtual void verify(int local, kernels::Subject subject, const kernels::Pattern& pattern,
                        const kernels::Region& region, std::uint64_t first_index) = 0;
    virtual void close_check(int local, const kernels::Closing& closing) = 0;
    /// How many of the rank's checks have failed in this run, so far as they have been carried out. Any thread may ask.
    virtual std::uint32_t failed_checks(int local) const = 0;
    /// Waits, and returns what has been found since this was last called.
    virtual kernels::Evidence take_evidence(int local) = 0;

    /// `calls` holds one for each rank, since their groups may differ.
    virtual std::unique_ptr<Operation> prepare(std::span<const Call> calls) = 0;
    /// The same for an allreduce of float sums that must run beside other lanes' calls. Where the lane does not queue
    /// work, `wait` for it before anything but another call.
    virtual std::unique_ptr<Operation> prepare_overlapping(std::span<const Call> calls) = 0;
    /// Allgathers a word from each rank, and waits. Each hears as many as its communicator says that it has ranks.
    virtual std::vector<std::vector<std::uint64_t>> allgather_values(std::span<const std::uint64_t> words) = 0;
    virtual std::unique_ptr<Graph> capture(const std::function<void()>& work) = 0;
    /// Whether calls return before their work is done, so that a whole loop may be under way unseen.
    virtual bool queues_work() const = 0;
    /// Whether a reducescatter in place leaves the other ranks' chunks of its input alone.
    virtual bool preserves_other_chunks() const = 0;
    virtual void wait() = 0;
    /// Lines the ranks' queues up, where the job has a loose barrier, or the method none at all.
    virtual void align() = 0;
    /// Waits, and returns whether a call that `align` made has given a wrong result since this was last called.
    virtual bool take_alignment_error(int local) = 0;

    /// A mark reads each rank's clock when the work before it is done.
    virtual void reserve_events(std::size_t count) = 0;
    virtual void record_event(std::size_t index) = 0;
    /// Valid after a wait.
    virtual double elapsed_us(int local, std::size_t from, std::size_t to) = 0;
};

/// In order. Any thread may ask.
std::vector<int> ranks_with_failed_checks(const std::vector<const Communicator*>& communicators);

class Backend {
public:
    virtual ~Backend() = default;

    /// There is one for each thread of the process's crew.
    virtual Communicator& communicator(int thread) = 0;

    /// Joins each rank to the others of its group. Every process calls it.
    virtual void connect() = 0;
    /// Does so instead by splitting the communicators of `parent`, a connected back end of the same kind and threads.
    virtual void split_from(Backend& parent) = 0;
    /// Once connected, makes `Communicator::align` work where it is needed. That may take a first call in each
    /// communicator.
    virtual void prepare_alignment() = 0;
    /// Leaves them, after a run in which no call failed. Every process calls it.
    virtual void disconnect() = 0;
};

}  // namespace rollcall
