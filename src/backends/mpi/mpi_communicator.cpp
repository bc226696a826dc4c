#include "backends/mpi/mpi_communicator.hpp"

#include <array>

#include "backends/mpi/mpi_operations.hpp"
#include "control/mpi_check.hpp"

namespace rollcall {

MpiCommunicator::MpiCommunicator(const CommRank& comm_rank, Stream& host_stream)
    : Communicator({&comm_rank, 1}, std::array{&host_stream}),
      host_stream_(dynamic_cast<HostStream&>(host_stream)),
      device_(dynamic_cast<HostDevice&>(host_stream.device())) {}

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
    return make(calls[0], own(), comm_, host_stream_.events());
}

std::unique_ptr<Operation> MpiCommunicator::prepare_overlapping(std::span<const int> /*locals*/,
                                                                std::span<const Call> calls) {
    return prepare_mpi_nonblocking(calls[0], own(), comm_, host_stream_);
}

std::vector<std::vector<std::uint64_t>> MpiCommunicator::allgather_values(std::span<const std::uint64_t> values) {
    int members = 0;
    check_mpi(MPI_Comm_size(comm_, &members), "MPI_Comm_size", own().rank);
    std::vector<std::uint64_t> received(members);
    check_mpi(MPI_Allgather(values.data(), 1, MPI_UINT64_T, received.data(), 1, MPI_UINT64_T, comm_), "MPI_Allgather",
              own().rank);
    return {received};
}

// A stream may be waiting for another, so all of them must advance.
void MpiCommunicator::wait() {
    while (!host_stream_.is_idle()) device_.advance_streams();
}

bool MpiCommunicator::has_reached(int /*local*/, std::size_t event) {
    if (!host_stream_.has_reached(event)) device_.advance_streams();
    return host_stream_.has_reached(event);
}

}  // namespace rollcall
