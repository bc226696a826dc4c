// NCCL's functions that move data, and the checks on their arguments.

#include <algorithm>
#include <cstring>

#include "common/handles.hpp"
#include "cuda/device.hpp"
#include "cuda/memory.hpp"
#include "nccl/group.hpp"
#include "nccl/recent.hpp"

using namespace fake_gpu;

namespace {

struct Request {
    Kind kind;
    const void* send = nullptr;
    void* recv = nullptr;
    std::size_t count = 0;
    ncclDataType_t type;
    std::optional<ncclRedOp_t> op;
    std::optional<int> partner;  ///< the root or the peer
};

bool is_fp8(Type type) { return type == Type::f8e4m3 || type == Type::f8e5m2; }

Type checked_type(ncclDataType_t number) {
    require(static_cast<std::size_t>(number) < type_names.size(), ncclInvalidArgument, "unknown type {}",
            static_cast<int>(number));
    const auto type = static_cast<Type>(number);
    require(!is_fp8(type) || (nccl_version() >= 22400 && compute_capability() >= 90), ncclInvalidArgument,
            "{} needs NCCL 2.24 and compute capability 9.0", name_of(type));
    return type;
}

void set_op(Call& call, ncclRedOp_t handle, const Communicator& communicator) {
    Signature& signature = call.signature;
    if (static_cast<unsigned>(handle) < ncclNumOps) {
        signature.op = static_cast<Op>(handle);
    } else {
        const PreMulSum& op = communicator.find_op(handle);
        require(op.type == signature.type, ncclInvalidArgument, "the op was created for {}, not {}", name_of(op.type),
                name_of(signature.type));
        signature.op = Op::mulsum;
        call.scalar = op.scalar;
    }
    const bool scales = signature.op == Op::avg || signature.op == Op::mulsum;
    require(!scales || !is_fp8(signature.type) || communicator.ranks() > 1, ncclInvalidArgument,
            "{} of {} needs more than one rank", name_of(signature.op), name_of(signature.type));
}

std::span<std::byte> buffer(const void* pointer, std::size_t chunks, const Signature& signature, Stream& stream,
                            const char* role) {
    if (chunks == 0 || signature.count == 0) return {};
    const std::size_t element = size_of(signature.type);
    require(signature.count <= SIZE_MAX / element / chunks, ncclInvalidArgument, "the count {} is out of range",
            signature.count);
    require(reinterpret_cast<std::uintptr_t>(pointer) % element == 0, ncclInvalidArgument, "{} is not aligned for {}",
            role, name_of(signature.type));
    return device_bytes(pointer, chunks * signature.chunk_bytes(), stream, role);
}

/// In place, the smaller buffer is the rank's own chunk of the larger. An alltoall has no such form.
bool in_place(const Call& call, int rank) {
    if (call.signature.kind == Kind::alltoall) return false;
    const std::size_t own = rank * call.signature.chunk_bytes();
    if (call.input.size() < call.output.size()) return call.input.data() == call.output.data() + own;
    if (call.input.size() > call.output.size()) return call.output.data() == call.input.data() + own;
    return call.input.data() == call.output.data();
}

Call checked_call(const Request& request, const Communicator& communicator, Stream& stream) {
    const int rank = communicator.rank();
    const int ranks = communicator.ranks();
    const bool recent = request.kind == Kind::alltoall || request.kind == Kind::gather || request.kind == Kind::scatter;
    if (recent) require_nccl(22800);

    Call call{.signature = {.kind = request.kind, .type = checked_type(request.type), .count = request.count}};
    Signature& signature = call.signature;
    if (request.op) set_op(call, *request.op, communicator);
    if (const auto partner = request.partner) {
        require(*partner >= 0 && *partner < ranks, ncclInvalidArgument, "there is no rank {} among {}", *partner,
                ranks);
        (signature.point_to_point() ? call.peer : signature.root) = *partner;
    }
    call.input = buffer(request.send, signature.input_chunks(rank, ranks), signature, stream, "the send buffer");
    call.output = buffer(request.recv, signature.output_chunks(rank, ranks), signature, stream, "the receive buffer");
    require(!overlap(call.input, call.output) || in_place(call, rank), ncclInvalidArgument,
            "the send and receive buffers overlap, but not as an in-place {} has them", name_of(request.kind));
    return call;
}

bool is_in_window(const Communicator& communicator, const void* pointer) {
    return std::ranges::any_of(registrations_of(communicator), [&](const auto& registration) {
        const auto offset =
            reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(registration->range.start);
        return registration->window && offset < registration->range.bytes;
    });
}

ncclResult_t submit(const char* function, ncclComm_t comm, cudaStream_t stream_handle, const Request& request) {
    return Group::within(function, [&](Group& group) {
        const auto communicator = handles<Communicator>().at(comm);
        const auto stream = find_stream(stream_handle, communicator->device());
        require(stream->device() == communicator->device(), ncclInvalidArgument,
                "the stream belongs to device {}, but the communicator to device {}", stream->device(),
                communicator->device());
        require_capture_admits_work(*stream);
        Call call = checked_call(request, *communicator, *stream);
        const bool registered = use_registrations(
            *communicator, *stream, {{request.send, call.input.size()}, {request.recv, call.output.size()}});
        trace(
            "{} rank={} count={} type={} op={} root={} peer={} in_place={:d} send={} recv={} device={} "
            "registered={:d} {}",
            function, communicator->rank(), request.count, name_of(call.signature.type), name_of(call.signature.op),
            call.signature.root, call.peer, overlap(call.input, call.output), request.send, request.recv,
            communicator->device(), registered, stream->trace_keys());
        call.origin = {.send = request.send,
                       .recv = request.recv,
                       .stream = stream_handle,
                       .is_captured = stream->recording() != nullptr,
                       .is_registered = registered,
                       .is_symmetric = registered && is_in_window(*communicator, request.send) &&
                                       is_in_window(*communicator, request.recv) &&
                                       communicator->has_symmetric_kernel(call.signature)};
        group.add(communicator, stream, communicator->plan(call, group.depth()));
    });
}

}  // namespace

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t comm) {
    return nccl_call(__func__, [&] {
        const auto communicator = handles<Communicator>().at(comm);
        require(residence == ncclScalarHostImmediate, ncclInvalidArgument, "the stand-in takes host scalars only");
        PreMulSum made{.type = checked_type(type)};
        std::memcpy(made.scalar.data(), scalar, size_of(made.type));
        trace("ncclRedOpCreatePreMulSum rank={} type={} captured={:d}", communicator->rank(), name_of(made.type),
              thread_is_capturing());
        *op = communicator->create_op(made);
    });
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm) {
    return nccl_call(__func__, [&] {
        const auto communicator = handles<Communicator>().at(comm);
        trace("ncclRedOpDestroy rank={} captured={:d}", communicator->rank(), thread_is_capturing());
        communicator->destroy_op(op);
    });
}

ncclResult_t ncclAllReduce(const void* send, void* recv, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
    return submit(__func__, comm, stream, {Kind::allreduce, send, recv, count, type, op});
}

ncclResult_t ncclReduceScatter(const void* send, void* recv, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t comm, cudaStream_t stream) {
    return submit(__func__, comm, stream, {Kind::reducescatter, send, recv, count, type, op});
}

ncclResult_t ncclReduce(const void* send, void* recv, size_t count, ncclDataType_t type, ncclRedOp_t op, int root,
                        ncclComm_t comm, cudaStream_t stream) {
    return submit(__func__, comm, stream, {Kind::reduce, send, recv, count, type, op, root});
}

ncclResult_t ncclAllGather(const void* send, void* recv, size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
    return submit(__func__, comm, stream, {Kind::allgather, send, recv, count, type});
}

ncclResult_t ncclAlltoAll(const void* send, void* recv, size_t count, ncclDataType_t type, ncclComm_t comm,
                          cudaStream_t stream) {
    return submit(__func__, comm, stream, {Kind::alltoall, send, recv, count, type});
}

ncclResult_t ncclBroadcast(const void* send, void* recv, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                           cudaStream_t stream) {
    return submit(__func__, comm, stream, {Kind::broadcast, send, recv, count, type, std::nullopt, root});
}

ncclResult_t ncclGather(const void* send, void* recv, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                        cudaStream_t stream) {
    return submit(__func__, comm, stream, {Kind::gather, send, recv, count, type, std::nullopt, root});
}

ncclResult_t ncclScatter(const void* send, void* recv, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                         cudaStream_t stream) {
    return submit(__func__, comm, stream, {Kind::scatter, send, recv, count, type, std::nullopt, root});
}

ncclResult_t ncclSend(const void* send, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
    return submit(__func__, comm, stream, {Kind::send, send, nullptr, count, type, std::nullopt, peer});
}

ncclResult_t ncclRecv(void* recv, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream) {
    return submit(__func__, comm, stream, {Kind::recv, nullptr, recv, count, type, std::nullopt, peer});
}
