// Spoils MPI_Allreduce and MPI_Bcast through MPI's profiling interface. Preload it, and set MPI_SHIM_FAULT to
// `KIND RANK BYTES OFFSET`. It harms that rank's calls of that size:
//   flip   inverts the lowest bit of the output's byte at OFFSET
//   drop   leaves the output as it was, from OFFSET on
//   error  fails without taking part
//   delay  takes OFFSET microseconds more

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <sstream>
#include <thread>
#include <vector>

namespace {

template <class Call>
int harm(void* output, int count, MPI_Datatype type, MPI_Comm comm, const Call& call) {
    const char* const setting = std::getenv("MPI_SHIM_FAULT");
    std::string kind;
    int target = -1;
    long bytes = 0;
    long offset = 0;
    std::istringstream(setting != nullptr ? setting : "") >> kind >> target >> bytes >> offset;

    int rank = 0;
    int size = 0;
    PMPI_Comm_rank(comm, &rank);
    PMPI_Type_size(type, &size);
    if (rank != target || long{count} * size != bytes) return call();
    if (kind == "error") return MPI_ERR_INTERN;
    if (kind == "delay") std::this_thread::sleep_for(std::chrono::microseconds(offset));

    auto* const data = static_cast<unsigned char*>(output);
    std::vector<unsigned char> before;
    if (kind == "drop") before.assign(data + offset, data + bytes);
    const int status = call();
    if (kind == "flip") data[offset] ^= 1;
    if (kind == "drop") std::ranges::copy(before, data + offset);
    return status;
}

}  // namespace

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
    return harm(recvbuf, count, datatype, comm,
                [&] { return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm); });
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
    return harm(buffer, count, datatype, comm, [&] { return PMPI_Bcast(buffer, count, datatype, root, comm); });
}
