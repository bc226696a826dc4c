#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>

#include "backends/matrix_library.hpp"
#include "collectives/layout.hpp"
#include "core/bytes.hpp"
#include "kernels/evidence.hpp"

// A GPU or host memory, and the streams on it. Neither knows which communicators use it. Errors are thrown as Failure.

namespace rollcall {

namespace kernels {
struct ProductStep;
}

struct Memory {
    std::uint64_t free_bytes = 0;
    std::uint64_t total_bytes = 0;
    std::uint64_t used_bytes = 0;    ///< only the difference between two readings has a meaning
    std::uint64_t others_bytes = 0;  ///< an estimate of what other programs use
    /// Neither free nor held by a process. Linux keeps page cache in a GPU's memory where that is a NUMA node.
    std::uint64_t cache_bytes = 0;

    bool is_mostly_held_by_others() const { return others_bytes > total_bytes / 2; }

    static void fields(auto& self, auto&& visit) {
        visit("free_bytes", self.free_bytes);
        visit("total_bytes", self.total_bytes);
        visit("used_bytes", self.used_bytes);
        visit("others_bytes", self.others_bytes);
        visit("cache_bytes", self.cache_bytes);
    }
};

/// A process's context on a GPU takes less than this.
inline std::uint64_t max_context_bytes(const Memory& memory) { return std::min(memory.total_bytes / 32, GiB); }

/// The largest increase of `used_bytes` on any device. Both vectors list the same devices.
std::uint64_t largest_growth(const std::vector<Memory>& before, const std::vector<Memory>& after);

/// Where a GPU's buffers come from: `cudaMalloc`, or `ncclMemAlloc` where NCCL has it, as in nccl-tests.
enum class Allocator { runtime, library };

/// `null` is CUDA's null stream, which `-y` asks for.
enum class StreamKind { non_blocking, null };

/// Captured work, which can be launched many times on the stream that captured it.
class Graph {
public:
    virtual ~Graph() = default;

    virtual void launch() = 0;
};

class Device;

/// A queue of work that runs in order. On a GPU, these functions return before their work has run, and
/// `Communicator::wait` waits for it. In host memory they do the work at once, except that events keep their order
/// with the calls of `Communicator::prepare_overlapping`.
class Stream {
public:
    virtual ~Stream() = default;

    virtual Device& device() const = 0;

    /// Whether all enqueued work has run. It does not wait.
    virtual bool is_idle() const = 0;

    /// The host's side of both copies must come from `Device::allocate_on_host`.
    virtual void copy_from_host(void* to, const void* from, std::uint64_t bytes) = 0;
    virtual void copy_to_host(void* to, const void* from, std::uint64_t bytes) = 0;
    virtual void zero(void* data, std::uint64_t bytes) = 0;
    virtual void fill(const kernels::Pattern& pattern, const kernels::Region& region, kernels::FillMode fill_mode) = 0;
    /// Adds the region's wrong elements to the stream's evidence.
    virtual void verify(kernels::VerifyTarget subject, const kernels::Pattern& pattern, const kernels::Region& region,
                        std::uint64_t first_index) = 0;
    /// Ends the verification of one call.
    virtual void finish_verify(const kernels::FinishedVerification& verification) = 0;
    /// One step in making or verifying a matrix product. A product has its own evidence, and not the stream's.
    virtual void run_product_step(const kernels::ProductStep& step) = 0;
    /// The number of calls and products with wrong data so far. Any thread may call it, even while the stream is stuck.
    virtual std::uint32_t failed_verifications() const = 0;
    /// Copies the evidence to the host, and clears it on the device. A stream has one record of evidence, so
    /// communicators that share a stream must each fetch theirs before the next one verifies.
    virtual void fetch_and_clear_evidence() = 0;
    /// The evidence that was fetched last. It is valid after a wait.
    virtual const kernels::Evidence& evidence() const = 0;

    /// Creates the events with indices below `count`.
    virtual void reserve_events(std::size_t count) = 0;
    /// The event takes the time at which the work before it ends.
    virtual void record_event(std::size_t index) = 0;
    /// Later work on this stream starts when `other`, a stream of the same device, has reached the event that it
    /// recorded last with that index. The host does not wait.
    virtual void wait_for_event(const Stream& other, std::size_t index) = 0;
    /// The time between two events. It is valid after a wait.
    virtual double elapsed_us(std::size_t from, std::size_t to) const = 0;

    /// Captures what `work` enqueues on this stream, and runs none of it.
    virtual std::unique_ptr<Graph> capture(const std::function<void()>& work) = 0;

    /// Loads the library that multiplies matrices on this stream, and allocates its workspace. It may change the
    /// environment, so call it before starting threads. The Failure says what to install if the library is missing.
    virtual std::unique_ptr<MatrixLibrary> open_matrix_library() = 0;
};

/// The GPU or the host memory of one rank. It owns its streams and allocations, which last as long as it does.
class Device {
public:
    virtual ~Device() = default;

    virtual Memory memory() const = 0;
    virtual std::byte* allocate(std::uint64_t bytes, Allocator allocator) = 0;
    /// Host memory that the device can copy to and from while the host goes on.
    virtual std::byte* allocate_on_host(std::uint64_t bytes) = 0;
    virtual Stream& create_stream(StreamKind kind) = 0;
};

/// Allocates two buffers on the stream's device, and zeroes them on the stream.
Buffers allocate_buffers(Stream& stream, const BufferBytes& bytes, Allocator allocator);

/// Records the event with that index on each stream.
inline void record_events(std::span<Stream* const> streams, std::size_t index) {
    for (Stream* const stream : streams) stream->record_event(index);
}

}  // namespace rollcall
