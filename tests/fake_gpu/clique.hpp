#pragma once

#include <nccl.h>

#include <deque>
#include <functional>

#include "fixtures.hpp"
#include "nccl/recent.hpp"

namespace fake_gpu::testing {

constexpr auto e4m3 = static_cast<ncclDataType_t>(10);
constexpr auto e5m2 = static_cast<ncclDataType_t>(11);

/// A row for each rank.
template <class T>
using Rows = std::vector<std::vector<T>>;

struct Rank : Gpu {
    using Gpu::Gpu;

    ncclResult_t allreduce(std::size_t count, ncclDataType_t type = ncclInt32, ncclRedOp_t op = ncclSum) const {
        return ncclAllReduce(send, recv, count, type, op, comm, stream);
    }

    ncclResult_t await_async_error() const {
        ncclResult_t error = ncclSuccess;
        while (error == ncclSuccess && cudaStreamQuery(stream) == cudaErrorNotReady) {
            ok(ncclCommGetAsyncError(comm, &error));
        }
        return error;
    }

    ncclComm_t comm = nullptr;
};

/// A communicator whose ranks are all driven by this thread, rank r on device r.
class Clique {
public:
    explicit Clique(int size, std::size_t bytes = 1024) {
        ncclUniqueId id;
        ok(ncclGetUniqueId(&id));
        for (int device = 0; device < size; ++device) ranks_.emplace_back(device, bytes);
        ok(ncclGroupStart());
        for (auto& rank : ranks_) {
            ok(cudaSetDevice(rank.device));
            ok(ncclCommInitRankConfig(&rank.comm, size, id, rank.device, nullptr));
        }
        ok(ncclGroupEnd());
    }
    ~Clique() {
        for (const auto& rank : ranks_) ok(ncclCommAbort(rank.comm));
    }

    Rank& operator[](int rank) { return ranks_[rank]; }

    /// Makes each rank's calls, in one group.
    ncclResult_t each(const std::function<ncclResult_t(const Rank&)>& call) const {
        ok(ncclGroupStart());
        for (const auto& rank : ranks_) call(rank);
        return ncclGroupEnd();
    }

    template <class T>
    void load(const Rows<T>& inputs) const {
        for (const auto& rank : ranks_) rank.write(rank.send, inputs[rank.device]);
    }

    template <class T>
    Rows<T> outputs(std::size_t count) const {
        Rows<T> rows;
        for (const auto& rank : ranks_) rows.push_back(rank.read<T>(rank.recv, count));
        return rows;
    }

    template <class T>
    Rows<T> allreduce(const Rows<T>& inputs, ncclDataType_t type = ncclInt32, ncclRedOp_t op = ncclSum) const {
        load(inputs);
        ok(each([&](const Rank& rank) { return rank.allreduce(inputs.front().size(), type, op); }));
        return outputs<T>(inputs.front().size());
    }

private:
    std::deque<Rank> ranks_;
};

}  // namespace fake_gpu::testing
