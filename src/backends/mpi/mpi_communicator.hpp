#pragma once

#include <mpi.h>

#include "backends/backend.hpp"
#include "backends/mpi/host_device.hpp"

namespace rollcall {

/// One rank of an MPI communicator. The process has only that rank and one thread, so one object serves as both.
class MpiCommunicator final : public Communicator, public ProcessCommunicator {
public:
    /// `host_stream` must be a HostStream.
    MpiCommunicator(const CommRank& comm_rank, Stream& host_stream);

    Communicator& for_thread(int /*thread*/) override { return *this; }
    void connect() override;
    void split_from(ProcessCommunicator& parent) override;
    void prepare_alignment() override {}
    void disconnect() override;

    bool queues_work() const override { return false; }
    bool preserves_other_chunks() const override { return false; }
    bool register_buffers(std::span<const Buffers> /*buffers*/, const BufferBytes& /*bytes*/) override { return true; }

    std::unique_ptr<Operation> prepare(std::span<const Call> calls) override;
    std::unique_ptr<Operation> prepare_overlapping(std::span<const int> locals, std::span<const Call> calls) override;
    std::vector<std::vector<std::uint64_t>> allgather_values(std::span<const std::uint64_t> values) override;

    void wait() override;
    bool has_reached(int local, std::size_t event) override;
    void align() override {}
    bool take_alignment_error(int /*local*/) override { return false; }

private:
    const CommRank& own() const { return comm_ranks()[0]; }
    void split(MPI_Comm parent);

    HostStream& host_stream_;
    HostDevice& device_;
    MPI_Comm comm_ = MPI_COMM_WORLD;
};

}  // namespace rollcall
