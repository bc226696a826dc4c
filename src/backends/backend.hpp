#pragma once

#include <functional>
#include <memory>
#include <span>

#include "collectives/layout.hpp"
#include "job/job.hpp"

// What a sweep needs of GPUs or of host memory. A process has one or more ranks, which `local` numbers from 0.
// Work may only be queued: it runs in order for each rank, and has run once `wait` returns. Everything throws Failure.

namespace rollcall {

struct Memory {
    std::uint64_t free_bytes = 0;
    std::uint64_t total_bytes = 0;

    static void fields(auto& self, auto&& visit) {
        visit("free_bytes", self.free_bytes);
        visit("total_bytes", self.total_bytes);
    }
};

/// A call with all its preparation done, so that a timed loop holds nothing else.
class Operation {
public:
    virtual ~Operation() = default;

    /// Makes the call once for each of the process's ranks, on that rank's buffers.
    virtual void enqueue(std::span<const Buffers> buffers) = 0;
};

class Backend {
public:
    virtual ~Backend() = default;

    /// Joins the other processes' ranks. Every process calls it.
    virtual void connect() = 0;
    /// Leaves them, after a run in which no call failed. Every process calls it.
    virtual void disconnect() = 0;

    virtual Memory memory(int local) = 0;
    /// Zeroed. They last as long as the back end.
    virtual Buffers allocate(int local, const BufferBytes& bytes) = 0;

    virtual void fill(int local, const kernels::Pattern& pattern, const kernels::Region& region, kernels::Ink ink) = 0;
    virtual void verify(int local, const kernels::Pattern& pattern, const kernels::Region& region,
                        std::uint64_t first_index) = 0;
    /// Waits, and returns what `verify` has found since this was last called.
    virtual kernels::Tally take_tally(int local) = 0;
    /// Waits, and returns the element's bits.
    virtual std::uint64_t read(int local, const std::byte* element, std::uint64_t bytes) = 0;

    virtual std::unique_ptr<Operation> prepare(const Call& call) = 0;
    /// Whether calls return before their work is done, so that a whole loop may be under way unseen.
    virtual bool queues_work() const = 0;
    virtual void wait() = 0;
    /// How long what `work` queues takes on each of the process's ranks.
    virtual std::vector<double> time_us(const std::function<void()>& work) = 0;
};

}  // namespace rollcall
