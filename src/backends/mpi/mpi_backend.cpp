#include "backends/mpi/mpi_backend.hpp"

#include "backends/mpi/mpi_communicator.hpp"

namespace rollcall {
namespace {

class MpiBackend final : public Backend {
public:
    explicit MpiBackend(int rank) : device_(rank) {}

    std::vector<Device*> devices() override { return {&device_}; }

    std::unique_ptr<ProcessCommunicator> create_communicator(std::span<const CommRank> comm_ranks,
                                                             std::span<Stream* const> streams) override {
        return std::make_unique<MpiCommunicator>(comm_ranks[0], *streams[0]);
    }

private:
    HostDevice device_;
};

}  // namespace

std::unique_ptr<Backend> make_mpi_backend(int rank) { return std::make_unique<MpiBackend>(rank); }

}  // namespace rollcall
