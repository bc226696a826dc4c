#include "backends/mpi/mpi_backend.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <utility>

#include "backends/mpi/host_memory.hpp"
#include "backends/mpi/mpi_operations.hpp"
#include "control/mpi_check.hpp"
#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "kernels/host.hpp"

namespace rollcall {
namespace {

/// Only starts its call. As on a stream, that waits for the lane's previous one.
class StartedAllreduce final : public Operation {
public:
    StartedAllreduce(Communicator& communicator, std::vector<MPI_Request>& requests, const Call& call, MPI_Comm comm)
        : communicator_(communicator), requests_(requests), count_(call.count), comm_(comm) {}

    void enqueue(std::span<const Buffers> all) override {
        for (const Buffers& buffers : all) {
            communicator_.wait();
            Pieces(DataType::float32, mpi_piece_bytes).for_each(count_, [&](std::uint64_t offset, int count) {
                check_mpi(MPI_Iallreduce(buffers[0] + offset, buffers[1] + offset, count, MPI_FLOAT, MPI_SUM, comm_,
                                         &requests_.emplace_back()),
                          "MPI_Iallreduce", communicator_.comm_ranks()[0].rank);
            });
        }
    }

private:
    Communicator& communicator_;
    std::vector<MPI_Request>& requests_;
    std::uint64_t count_;
    MPI_Comm comm_;
};

class MpiBackend final : public Backend, public Communicator {
public:
    explicit MpiBackend(const CommRank& comm_rank) : comm_rank_(comm_rank) {}

    Communicator& communicator(int /*thread*/) override { return *this; }

    // The job has joined the ranks already. Its own traffic is on another communicator.
    void connect() override {
        int ranks = 0;
        MPI_Comm_size(MPI_COMM_WORLD, &ranks);
        if (comm_rank_.members != ranks) split(MPI_COMM_WORLD);
    }

    void split_from(Backend& parent) override { split(dynamic_cast<MpiBackend&>(parent).comm_); }
    void prepare_alignment() override {}

    void disconnect() override {
        if (comm_ != MPI_COMM_WORLD) MPI_Comm_free(&comm_);
    }

    std::span<const CommRank> comm_ranks() const override { return {&comm_rank_, 1}; }

    Memory memory(int /*local*/) override { return host_memory(); }

    Buffers allocate(int /*local*/, const BufferBytes& bytes, Allocator /*allocator*/) override {
        return {allocate(bytes[0]), allocate(bytes[1])};
    }

    bool register_buffers() override { return true; }

    void fill(int /*local*/, const kernels::Pattern& pattern, const kernels::Region& region,
              kernels::Ink ink) override {
        kernels::fill(pattern, region, ink);
    }

    void verify(int /*local*/, kernels::Subject subject, const kernels::Pattern& pattern, const kernels::Region& region,
                std::uint64_t first_index) override {
        kernels::verify(pattern, region, first_index, evidence_.tallies[static_cast<int>(subject)]);
    }

    void close_check(int /*local*/, const kernels::Closing& closing) override {
        if (kernels::close_check(closing, evidence_)) ++failed_checks_;
    }

    std::uint32_t failed_checks(int /*local*/) const override { return failed_checks_; }

    kernels::Evidence take_evidence(int /*local*/) override { return std::exchange(evidence_, {}); }

    std::unique_ptr<Operation> prepare(std::span<const Call> calls) override {
        return (calls[0].collective->reduces ? prepare_mpi_reduction : prepare_mpi_movement)(calls[0], comm_rank_,
                                                                                             comm_, marks_);
    }

    std::unique_ptr<Operation> prepare_overlapping(std::span<const Call> calls) override {
        return std::make_unique<StartedAllreduce>(*this, requests_, calls[0], comm_);
    }

    std::vector<std::vector<std::uint64_t>> allgather_values(std::span<const std::uint64_t> words) override {
        int members = 0;
        check_mpi(MPI_Comm_size(comm_, &members), "MPI_Comm_size", comm_rank_.rank);
        std::vector<std::uint64_t> heard(members);
        check_mpi(MPI_Allgather(words.data(), 1, MPI_UINT64_T, heard.data(), 1, MPI_UINT64_T, comm_), "MPI_Allgather",
                  comm_rank_.rank);
        return {heard};
    }

    std::unique_ptr<Graph> capture(const std::function<void()>& /*work*/) override {
        throw Failure("MPI's calls cannot be captured in a graph.");
    }

    bool queues_work() const override { return false; }
    bool preserves_other_chunks() const override { return false; }

    void wait() override {
        if (requests_.empty()) return;
        check_mpi(MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE), "MPI_Waitall",
                  comm_rank_.rank);
        requests_.clear();
    }

    void align() override {}
    bool take_alignment_error(int /*local*/) override { return false; }

    void reserve_events(std::size_t count) override { marks_.resize(count); }
    void record_event(std::size_t index) override { marks_[index] = HostClock::now(); }

    double elapsed_us(int /*local*/, std::size_t from, std::size_t to) override {
        return std::chrono::duration<double, std::micro>(marks_[to] - marks_[from]).count();
    }

private:
    struct Unmap {
        std::size_t bytes;
        void operator()(void* memory) const { munmap(memory, bytes); }
    };

    void split(MPI_Comm parent) {
        check_mpi(MPI_Comm_split(parent, comm_rank_.group, comm_rank_.member, &comm_), "MPI_Comm_split",
                  comm_rank_.rank);
    }

    // Not from malloc, which would often put MPI's own buffer just behind, 16 bytes into a page. AMD's Zen 3 takes
    // twice as long to copy there from the start of one.
    std::byte* allocate(std::uint64_t bytes) {
        const Unmap unmap{std::max<std::uint64_t>(bytes, 1)};
        void* const memory = mmap(nullptr, unmap.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED)
            throw Failure(fmt::format("cannot allocate {}. Lower -e.", format_bytes(bytes)), comm_rank_.rank);
        allocations_.emplace_back(memory, unmap);
        // This also takes the page faults, which must not fall in a timed loop.
        return static_cast<std::byte*>(std::memset(memory, 0, bytes));
    }

    CommRank comm_rank_;
    MPI_Comm comm_ = MPI_COMM_WORLD;
    std::vector<MPI_Request> requests_;
    HostMarks marks_;
    kernels::Evidence evidence_;
    std::atomic<std::uint32_t> failed_checks_ = 0;
    std::vector<std::unique_ptr<void, Unmap>> allocations_;
};

}  // namespace

std::unique_ptr<Backend> make_mpi_backend(const CommRank& comm_rank) { return std::make_unique<MpiBackend>(comm_rank); }

}  // namespace rollcall
