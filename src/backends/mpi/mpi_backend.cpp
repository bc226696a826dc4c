#include "backends/mpi/mpi_backend.hpp"

#include <fmt/format.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "backends/mpi/host_memory.hpp"
#include "backends/mpi/mpi_operations.hpp"
#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "kernels/host.hpp"

namespace rollcall {
namespace {

class MpiBackend final : public Backend {
public:
    explicit MpiBackend(int rank) : rank_(rank) {}

    // The job has joined the ranks already. Its own traffic is on another communicator.
    void connect() override {}
    void disconnect() override {}

    Memory memory(int /*local*/) override { return host_memory(); }

    Buffers allocate(int /*local*/, const BufferBytes& bytes) override {
        return {allocate(bytes[0]), allocate(bytes[1])};
    }

    void fill(int /*local*/, const kernels::Pattern& pattern, const kernels::Region& region,
              kernels::Ink ink) override {
        kernels::fill(pattern, region, ink);
    }

    void verify(int /*local*/, const kernels::Pattern& pattern, const kernels::Region& region,
                std::uint64_t first_index) override {
        kernels::verify(pattern, region, first_index, tally_);
    }

    kernels::Tally take_tally(int /*local*/) override { return std::exchange(tally_, {}); }

    std::uint64_t read(int /*local*/, const std::byte* element, std::uint64_t bytes) override {
        std::uint64_t bits = 0;
        std::memcpy(&bits, element, bytes);
        return bits;
    }

    std::unique_ptr<Operation> prepare(const Call& call) override {
        return call.collective->reduces ? prepare_mpi_reduction(call, rank_) : prepare_mpi_movement(call, rank_);
    }

    bool queues_work() const override { return false; }
    void wait() override {}

    std::vector<double> time_us(const std::function<void()>& work) override {
        const auto start = std::chrono::steady_clock::now();
        work();
        return {std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count()};
    }

private:
    struct Free {
        void operator()(void* memory) const { std::free(memory); }
    };

    std::byte* allocate(std::uint64_t bytes) {
        constexpr std::uint64_t page = 4 * KiB;
        void* const memory = std::aligned_alloc(page, (bytes / page + 1) * page);
        if (memory == nullptr) throw Failure(fmt::format("cannot allocate {}. Lower -e.", format_bytes(bytes)), rank_);
        allocations_.emplace_back(memory);
        // This also takes the page faults, which must not fall in a timed loop.
        return static_cast<std::byte*>(std::memset(memory, 0, bytes));
    }

    int rank_;
    kernels::Tally tally_;
    std::vector<std::unique_ptr<void, Free>> allocations_;
};

}  // namespace

std::unique_ptr<Backend> make_mpi_backend(int rank) { return std::make_unique<MpiBackend>(rank); }

}  // namespace rollcall
