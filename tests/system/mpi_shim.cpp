// Spoils MPI_Allreduce and MPI_Bcast through MPI's profiling interface. Preload it, and set MPI_SHIM_FAULT to
// `KIND RANK BYTES OFFSET [CALL]`. It harms that rank's calls of that size on MPI_COMM_WORLD or a split of it,
// which only tests use; with CALL, only that one of them, counted from 0:
//   flip   inverts the lowest bit of the output's byte at OFFSET
//   drop   leaves the output as it was, from OFFSET on
//   error  fails without taking part
//   delay  takes OFFSET microseconds more
//   stall  never takes part
// It spoils MPI_Isend too, with `flip-send` and `lose-send`, by which the message is never sent and never completes.
// `KIND RANK COLLECTIVE`, or several joined by ` + `, harms one collective of fabric_test's groups:
//   wrong-sums  each sum that the rank computes is too large in one element
//   lose-sends  its messages are never sent and never complete
//   fail-sends  its sends return an error
// `KIND RANK N [FUNCTION]` harms the non-blocking call or receive, counted from 0, that gives that rank of replay_test
// an output. Calls that overlap may start in any order, so FUNCTION, such as MPI_Ibcast, counts only its own calls:
//   flip-nth  inverts the lowest bit of the output when the call ends
//   lose-nth  the rank never takes part, and its request never completes
//   fail-nth  fails without taking part
// With `delay-barrier MICROSECONDS`, each barrier takes that much longer.
// With `slow-disk SECONDS`, burn_test's first write of its rows waits that long for the disk.
// With `reverse-split`, a split orders its members backwards.
// Or set it to `stall-init` or `stall-finalize`, which never return, or to `firewall`, which lets nothing listen.

#include <mpi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

MPI_Comm split_of_world = MPI_COMM_NULL;
std::set<MPI_Comm> all_splits;

std::string fault() {
    const char* const setting = std::getenv("MPI_SHIM_FAULT");
    return setting != nullptr ? setting : "";
}

void stall_if(bool stalls) {
    if (stalls) std::this_thread::sleep_for(std::chrono::hours(1));
}

struct FaultTarget {
    std::string kind;  ///< empty for a call that is spared
    long bytes = 0;
    long offset = 0;
};

FaultTarget aim_at(int count, MPI_Datatype type, MPI_Comm comm) {
    std::string kind;
    int target = -1;
    long bytes = 0;
    long offset = 0;
    long only_call = -1;
    std::istringstream(fault()) >> kind >> target >> bytes >> offset >> only_call;

    int rank = 0;
    int size = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Type_size(type, &size);
    const bool is_tested = comm == MPI_COMM_WORLD || comm == split_of_world;
    if (!is_tested || rank != target || long{count} * size != bytes) return {};
    static long calls = 0;
    if (only_call >= 0 && calls++ != only_call) return {};
    return {kind, bytes, offset};
}

/// fabric_test's tags end in the number of the collective's Routine.
int latest_tag = 0;

bool harms_group_call(const std::string& wanted_kind) {
    constexpr int tags_per_round = 16;
    static const std::map<std::string, int> routines{
        {"allreduce", 1}, {"allgather", 2}, {"reducescatter", 3}, {"alltoall", 6}};
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    std::istringstream words(fault());
    int target = -1;
    for (std::string kind, collective, plus; words >> kind >> target >> collective; words >> plus) {
        if (kind == wanted_kind && target == rank && routines.at(collective) == latest_tag % tags_per_round)
            return true;
    }
    return false;
}

template <class Call>
int harm(void* output, int count, MPI_Datatype type, MPI_Comm comm, const Call& call) {
    const auto [kind, bytes, offset] = aim_at(count, type, comm);
    if (kind == "error") return MPI_ERR_INTERN;
    stall_if(kind == "stall");
    if (kind == "delay") std::this_thread::sleep_for(std::chrono::microseconds(offset));

    auto* const data = static_cast<unsigned char*>(output);
    std::vector<unsigned char> before;
    if (kind == "drop") before.assign(data + offset, data + bytes);
    const int status = call();
    if (kind == "flip") data[offset] ^= 1;
    if (kind == "drop") std::ranges::copy(before, data + offset);
    return status;
}

long nonblocking_calls = 0;
MPI_Request request_to_flip = MPI_REQUEST_NULL;
unsigned char* output_to_flip = nullptr;

template <class Call>
int harm_nonblocking(const char* function, void* output, MPI_Comm comm, MPI_Request* request, const Call& call) {
    std::string kind;
    int target = -1;
    long only_call = -1;
    std::string only_function;
    std::istringstream(fault()) >> kind >> target >> only_call >> only_function;
    if (!only_function.empty() && only_function != function) return call();
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const bool is_tested = comm == MPI_COMM_WORLD || all_splits.contains(comm);
    if (!is_tested || output == nullptr || rank != target || nonblocking_calls++ != only_call) return call();
    if (kind == "fail-nth") return MPI_ERR_INTERN;
    if (kind == "lose-nth") return PMPI_Irecv(nullptr, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, request);
    const int status = call();
    if (kind == "flip-nth") {
        request_to_flip = *request;
        output_to_flip = static_cast<unsigned char*>(output);
    }
    return status;
}

}  // namespace

int MPI_Testall(int count, MPI_Request array_of_requests[], int* flag, MPI_Status array_of_statuses[]) {
    const bool flips =
        output_to_flip != nullptr && std::count(array_of_requests, array_of_requests + count, request_to_flip) > 0;
    const int status = PMPI_Testall(count, array_of_requests, flag, array_of_statuses);
    if (flips && *flag != 0) *std::exchange(output_to_flip, nullptr) ^= 1;
    return status;
}

int MPI_Iallreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                   MPI_Request* request) {
    return harm_nonblocking(__func__, recvbuf, comm, request,
                            [&] { return PMPI_Iallreduce(sendbuf, recvbuf, count, datatype, op, comm, request); });
}

int MPI_Ireduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, int root,
                MPI_Comm comm, MPI_Request* request) {
    return harm_nonblocking(__func__, recvbuf, comm, request,
                            [&] { return PMPI_Ireduce(sendbuf, recvbuf, count, datatype, op, root, comm, request); });
}

int MPI_Ireduce_scatter_block(const void* sendbuf, void* recvbuf, int recvcount, MPI_Datatype datatype, MPI_Op op,
                              MPI_Comm comm, MPI_Request* request) {
    return harm_nonblocking(__func__, recvbuf, comm, request, [&] {
        return PMPI_Ireduce_scatter_block(sendbuf, recvbuf, recvcount, datatype, op, comm, request);
    });
}

int MPI_Iallgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                   MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
    return harm_nonblocking(__func__, recvbuf, comm, request, [&] {
        return PMPI_Iallgather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm, request);
    });
}

int MPI_Ialltoall(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                  MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
    return harm_nonblocking(__func__, recvbuf, comm, request, [&] {
        return PMPI_Ialltoall(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm, request);
    });
}

int MPI_Ibcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm, MPI_Request* request) {
    return harm_nonblocking(__func__, buffer, comm, request,
                            [&] { return PMPI_Ibcast(buffer, count, datatype, root, comm, request); });
}

int MPI_Irecv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm, MPI_Request* request) {
    return harm_nonblocking(__func__, buf, comm, request,
                            [&] { return PMPI_Irecv(buf, count, datatype, source, tag, comm, request); });
}

extern "C" int listen(int socket, int backlog) {
    errno = EACCES;
    return fault() == "firewall" ? -1 : static_cast<int>(syscall(SYS_listen, socket, backlog));
}

extern "C" int fsync(int descriptor) {
    static int calls = 0;
    std::string kind;
    int seconds = 0;
    std::istringstream(fault()) >> kind >> seconds;
    if (kind == "slow-disk" && std::string(program_invocation_short_name) == "burn_test" && ++calls == 2)
        std::this_thread::sleep_for(std::chrono::seconds(seconds));
    return static_cast<int>(syscall(SYS_fsync, descriptor));
}

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
    stall_if(fault() == "stall-init");
    return PMPI_Init_thread(argc, argv, required, provided);
}

int MPI_Finalize() {
    stall_if(fault() == "stall-finalize");
    return PMPI_Finalize();
}

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm* newcomm) {
    const int status = PMPI_Comm_split(comm, color, fault() == "reverse-split" ? -key : key, newcomm);
    split_of_world = *newcomm;
    all_splits.insert(*newcomm);
    return status;
}

int MPI_Barrier(MPI_Comm comm) {
    std::string kind;
    long delay_us = 0;
    std::istringstream(fault()) >> kind >> delay_us;
    if (kind == "delay-barrier") std::this_thread::sleep_for(std::chrono::microseconds(delay_us));
    return PMPI_Barrier(comm);
}

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
    return harm(recvbuf, count, datatype, comm,
                [&] { return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm); });
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
    return harm(buffer, count, datatype, comm, [&] { return PMPI_Bcast(buffer, count, datatype, root, comm); });
}

int MPI_Reduce_local(const void* inbuf, void* inoutbuf, int count, MPI_Datatype datatype, MPI_Op op) {
    const int status = PMPI_Reduce_local(inbuf, inoutbuf, count, datatype, op);
    if (harms_group_call("wrong-sums")) *static_cast<float*>(inoutbuf) += 1;
    return status;
}

int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request* request) {
    static std::vector<unsigned char> copy;
    const FaultTarget fault_target = aim_at(count, datatype, comm);
    latest_tag = tag;
    if (harms_group_call("fail-sends")) return MPI_ERR_INTERN;
    if (fault_target.kind == "lose-send" || harms_group_call("lose-sends"))
        return PMPI_Irecv(nullptr, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, request);
    if (fault_target.kind != "flip-send") return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
    copy.assign(static_cast<const unsigned char*>(buf), static_cast<const unsigned char*>(buf) + fault_target.bytes);
    copy[fault_target.offset] ^= 1;
    return PMPI_Isend(copy.data(), count, datatype, dest, tag, comm, request);
}
