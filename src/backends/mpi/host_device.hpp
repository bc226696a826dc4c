#pragma once

#include <atomic>
#include <chrono>
#include <cstring>
#include <deque>

#include "backends/device.hpp"
#include "backends/mpi/host_blas.hpp"

namespace rollcall {

using HostClock = std::chrono::steady_clock;
using HostEvents = std::vector<HostClock::time_point>;

/// Does its work at once, on the calling thread. An event is a reading of the host's clock. Only non-blocking calls,
/// and the events behind them, wait in a queue.
class HostStream final : public Stream {
public:
    explicit HostStream(Device& device) : device_(device) {}

    Device& device() const override { return device_; }

    bool is_idle() const override { return tasks_.empty(); }

    /// When the tasks before it have finished, `task` is called again and again until it returns true.
    void enqueue(std::function<bool()> task);
    /// Runs the queue as far as it can without waiting.
    void advance();

    void copy_from_host(void* to, const void* from, std::uint64_t bytes) override { std::memcpy(to, from, bytes); }
    void copy_to_host(void* to, const void* from, std::uint64_t bytes) override { std::memcpy(to, from, bytes); }
    void zero(void* data, std::uint64_t bytes) override;
    void fill(const kernels::Pattern& pattern, const kernels::Region& region, kernels::FillMode fill_mode) override;
    void verify(kernels::VerifyTarget subject, const kernels::Pattern& pattern, const kernels::Region& region,
                std::uint64_t first_index) override;
    void finish_verify(const kernels::FinishedVerification& verification) override;
    void run_product_step(const kernels::ProductStep& step) override;
    std::uint32_t failed_verifications() const override { return failed_checks_; }
    void fetch_and_clear_evidence() override;
    const kernels::Evidence& evidence() const override { return fetched_evidence_; }

    void reserve_events(std::size_t count) override;
    void record_event(std::size_t index) override;
    void wait_for_event(const Stream& other, std::size_t index) override;
    bool has_reached(std::size_t index) const { return events_[index] != not_reached; }
    double elapsed_us(std::size_t from, std::size_t to) const override;
    /// For `MpiOperation`, which reads the clock itself.
    HostEvents& events() { return events_; }

    std::unique_ptr<Graph> capture(const std::function<void()>& work) override;

    std::unique_ptr<MatrixLibrary> open_matrix_library() override { return open_host_blas(); }

private:
    static constexpr HostClock::time_point not_reached = HostClock::time_point::max();

    Device& device_;
    std::deque<std::function<bool()>> tasks_;
    HostEvents events_;
    kernels::Evidence evidence_;
    kernels::Evidence fetched_evidence_;
    std::atomic<std::uint32_t> failed_checks_ = 0;
};

/// The host memory of one rank.
class HostDevice final : public Device {
public:
    explicit HostDevice(int rank) : rank_(rank) {}

    Memory memory() const override;
    std::byte* allocate(std::uint64_t bytes, Allocator allocator) override;
    std::byte* allocate_on_host(std::uint64_t bytes) override { return allocate(bytes, Allocator::runtime); }
    HostStream& create_stream(StreamKind /*kind*/) override { return streams_.emplace_back(*this); }
    void advance_streams();
    /// Returns the memory of every allocation to the system. The addresses stay valid, for calls that were given up.
    void release_pages();

private:
    struct Unmap {
        std::size_t bytes;
        void operator()(void* memory) const;
    };

    int rank_;
    std::deque<HostStream> streams_;
    std::vector<std::unique_ptr<void, Unmap>> allocations_;
};

}  // namespace rollcall
