#pragma once

#include <mpi.h>

#include <algorithm>
#include <utility>

#include "backends/communicator.hpp"
#include "backends/mpi/host_device.hpp"
#include "core/bytes.hpp"

namespace rollcall {

std::unique_ptr<Operation> prepare_mpi_reduction(const Call& call, const CommRank& comm_rank, MPI_Comm comm,
                                                 HostEvents& events);
std::unique_ptr<Operation> prepare_mpi_movement(const Call& call, const CommRank& comm_rank, MPI_Comm comm,
                                                HostEvents& events);
/// The operation queues its calls on `stream`, and must last until they have run. They must be out of place.
std::unique_ptr<Operation> prepare_mpi_nonblocking(const Call& call, const CommRank& comm_rank, MPI_Comm comm,
                                                   HostStream& stream);

/// A small call is so fast that the function calls around it would add to its time. When a single call is timed, the
/// operation therefore reads the clock itself, just before its first step and just after its last.
class MpiOperation : public Operation {
public:
    explicit MpiOperation(HostEvents& events) : events_(events) {}

    void enqueue_between_events(std::span<Stream* const> streams, std::span<const Buffers> all) final {
        if (all.size() != 1) return Operation::enqueue_between_events(streams, all);
        start_ = &events_[0];
        end_ = &events_[1];
        enqueue(all);
        end_ = nullptr;
    }

protected:
    /// All work that moves or changes data must be inside a step, and every call must have at least one step.
    [[gnu::always_inline]] void step(const auto& work) {
        if (start_ != nullptr) *std::exchange(start_, nullptr) = HostClock::now();
        work();
        if (end_ != nullptr) *end_ = HostClock::now();
    }

private:
    HostEvents& events_;
    HostClock::time_point* start_ = nullptr;
    HostClock::time_point* end_ = nullptr;
};

/// A larger buffer is sent in several calls, because MPI's counts are ints and MPI may allocate a copy of the buffer.
constexpr std::uint64_t mpi_piece_bytes = GiB;

/// Cuts a buffer into pieces. The constructor does the division, which would otherwise add to the time of a small call.
class Pieces {
public:
    Pieces(DataType type, std::uint64_t piece_bytes) : size_(bytes_of(type)), max_count_(piece_bytes / size_) {}

    /// Calls `visit(offset_bytes, count)` for each piece of `count` elements, and once even when there are none.
    void for_each(std::uint64_t count, const auto& visit) const {
        std::uint64_t done = 0;
        do {
            const std::uint64_t piece = std::min(count - done, max_count_);
            visit(done * size_, static_cast<int>(piece));
            done += piece;
        } while (done < count);
    }

private:
    std::uint64_t size_;
    std::uint64_t max_count_;
};

}  // namespace rollcall
