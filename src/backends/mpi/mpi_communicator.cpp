#include "backends/mpi/mpi_communicator.hpp"

#include <array>

#include "backends/mpi/mpi_operations.hpp"
#include "control/mpi_check.hpp"

namespace rollcall {

/// Starts a call and returns. As on a GPU's stream, the call starts only when the communicator's last one has ended.
class MpiCommunicator::NonblockingAllreduce final : public Operation {
public:
    NonblockingAllreduce(MpiCommunicator& owner, const Call& call) : owner_(owner), count_(call.count) {}

    void enqueue(std::span<const Buffers> all) override {
        for (const Buffers& buffers : all) {
            owner_.wait();
            Pieces(DataType::float32, mpi_piece_bytes).for_each(count_, [&](std::uint64_t offset, int count) {
                check_mpi(MPI_Iallreduce(buffers[0] + offset, buffers[1] + offset, count, MPI_FLOAT, MPI_SUM,
                                         owner_.comm_, &owner_.requests_.emplace_back()),
                          "MPI_Iallreduce", owner_.own().rank);
            });
        }
    }

private:
    MpiCommunicator& owner_;
    std::uint64_t count_;
};

MpiCommunicator::MpiCommunicator(const CommRank& comm_rank, Stream& host_stream)
    : Communicator({&comm_rank, 1}, std::array{&host_stream}) {}

// MPI_COMM_WORLD is connected already. The control plane sends its messages on another communicator.
void MpiCommunicator::connect() {
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (own().members != ranks) split(MPI_COMM_WORLD);
}

void MpiCommunicator::split_from(ProcessCommunicator& parent) { split(dynamic_cast<MpiCommunicator&>(parent).comm_); }

void MpiCommunicator::split(MPI_Comm parent) {
    check_mpi(MPI_Comm_split(parent, own().group, own().member, &comm_), "MPI_Comm_split", own().rank);
}

void MpiCommunicator::disconnect() {
    if (comm_ != MPI_COMM_WORLD) MPI_Comm_free(&comm_);
}

std::unique_ptr<Operation> MpiCommunicator::prepare(std::span<const Call> calls) {
    const auto make = calls[0].collective->reduces ? prepare_mpi_reduction : prepare_mpi_movement;
    return make(calls[0], own(), comm_, dynamic_cast<HostStream&>(stream(0)).events());
}

std::unique_ptr<Operation> MpiCommunicator::prepare_overlapping(std::span<const Call> calls) {
    return std::make_unique<NonblockingAllreduce>(*this, calls[0]);
}

std::vector<std::vector<std::uint64_t>> MpiCommunicator::allgather_values(std::span<const std::uint64_t> values) {
    int members = 0;
    check_mpi(MPI_Comm_size(comm_, &members), "MPI_Comm_size", own().rank);
    std::vector<std::uint64_t> received(members);
    check_mpi(MPI_Allgather(values.data(), 1, MPI_UINT64_T, received.data(), 1, MPI_UINT64_T, comm_), "MPI_Allgather",
              own().rank);
    return {received};
}

void MpiCommunicator::wait() {
    if (requests_.empty()) return;
    check_mpi(MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE), "MPI_Waitall",
              own().rank);
    requests_.clear();
}

}  // namespace rollcall
