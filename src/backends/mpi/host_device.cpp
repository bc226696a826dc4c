#include "backends/mpi/host_device.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/mpi/host_memory.hpp"
#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "kernels/host.hpp"
#include "kernels/product.hpp"

namespace rollcall {

void HostStream::enqueue(std::function<bool()> task) {
    tasks_.push_back(std::move(task));
    if (tasks_.size() == 1) advance();
}

void HostStream::advance() {
    while (!tasks_.empty() && tasks_.front()()) tasks_.pop_front();
}

void HostStream::zero(void* data, std::uint64_t bytes) { std::memset(data, 0, bytes); }

void HostStream::fill(const kernels::Pattern& pattern, const kernels::Region& region, kernels::FillMode fill_mode) {
    kernels::fill(pattern, region, fill_mode);
}

void HostStream::verify(kernels::VerifyTarget subject, const kernels::Pattern& pattern, const kernels::Region& region,
                        std::uint64_t first_index) {
    kernels::verify(pattern, region, first_index, evidence_.mismatch_counts[static_cast<int>(subject)]);
}

void HostStream::finish_verify(const kernels::FinishedVerification& verification) {
    if (kernels::finish_verify(verification, evidence_)) ++failed_checks_;
}

void HostStream::run_product_step(const kernels::ProductStep& step) {
    if (kernels::run_on_host(step)) ++failed_checks_;
}

void HostStream::fetch_and_clear_evidence() { fetched_evidence_ = std::exchange(evidence_, {}); }

void HostStream::reserve_events(std::size_t count) { events_.resize(std::max(events_.size(), count)); }

void HostStream::record_event(std::size_t index) {
    if (tasks_.empty()) {
        events_[index] = HostClock::now();
        return;
    }
    events_[index] = not_reached;
    enqueue([this, index] {
        events_[index] = HostClock::now();
        return true;
    });
}

void HostStream::wait_for_event(const Stream& other, std::size_t index) {
    enqueue([stream = &dynamic_cast<const HostStream&>(other), index] { return stream->has_reached(index); });
}

double HostStream::elapsed_us(std::size_t from, std::size_t to) const {
    return std::chrono::duration<double, std::micro>(events_[to] - events_[from]).count();
}

std::unique_ptr<Graph> HostStream::capture(const std::function<void()>& /*work*/) {
    throw Failure("the mpi back end cannot capture calls in a graph. Leave out -G.");
}

Memory HostDevice::memory() const { return host_memory(); }

// With malloc, MPI's own buffer would often follow ours and start 16 bytes into a page. On AMD's Zen 3, a copy from the
// start of a page to such an address takes twice as long.
std::byte* HostDevice::allocate(std::uint64_t bytes, Allocator /*allocator*/) {
    const Unmap unmap{std::max<std::uint64_t>(bytes, 1)};
    void* const data = mmap(nullptr, unmap.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
        throw Failure(
            fmt::format("cannot allocate {} of host memory. Ask for a smaller size with -e.", format_bytes(bytes)),
            rank_);
    }
    allocations_.emplace_back(data, unmap);
    return static_cast<std::byte*>(data);
}

void HostDevice::advance_streams() {
    for (HostStream& stream : streams_) stream.advance();
}

void HostDevice::release_pages() {
    for (const auto& allocation : allocations_)
        madvise(allocation.get(), allocation.get_deleter().bytes, MADV_DONTNEED);
}

void HostDevice::Unmap::operator()(void* memory) const { munmap(memory, bytes); }

}  // namespace rollcall
