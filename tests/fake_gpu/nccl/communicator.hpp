#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "cuda/stream.hpp"
#include "nccl/bootstrap.hpp"
#include "nccl/errors.hpp"
#include "nccl/fault.hpp"
#include "nccl/mesh.hpp"

namespace fake_gpu {

struct Job {
    Call call;
    Fault::Strike strike;
};

struct PreMulSum {
    static constexpr const char* kind = "reduction op";

    Type type;
    Scalar scalar;
};

/// One rank's end of a communicator.
class Communicator : public std::enable_shared_from_this<Communicator> {
public:
    static constexpr const char* kind = "communicator";
    static constexpr ncclResult_t unknown_handle = ncclInvalidArgument;

    /// On the current device.
    Communicator(const Meeting& meeting, int rank, int ranks);

    /// Blocks until all ranks have done the same.
    void connect();

    int rank() const { return rank_; }
    int ranks() const { return ranks_; }
    int device() const { return device_; }
    ncclResult_t async_error() const { return async_error_; }

    ncclRedOp_t create_op(const PreMulSum& op);
    const PreMulSum& find_op(ncclRedOp_t handle) const;
    void destroy_op(ncclRedOp_t handle);

    /// Applies FAKE_NCCL_FAULT.
    Job plan(Call call);
    /// Puts one group's jobs on the stream: its collectives in order, then all its sends and receives at once.
    void launch(Stream& stream, std::vector<Job> jobs);
    /// Whether the calling thread has launched work for this rank that `other` has yet to answer.
    bool waits_for(Communicator& other);

    /// Both return when the streams have no more of this communicator's work. Only abort frees one that is stuck.
    void destroy();
    void abort();

private:
    void run(std::uint64_t turn, std::vector<Job>& jobs);
    void run_step(std::span<Job> jobs);
    void wait_for_launched_work();
    void stall_until_aborted();

    Meeting meeting_;
    int rank_;
    int ranks_;
    int device_;
    std::uint64_t gpu_;
    std::chrono::microseconds delay_;
    Fault fault_;
    std::optional<Mesh> mesh_;
    std::map<int, PreMulSum> ops_;
    std::atomic<ncclResult_t> async_error_ = ncclSuccess;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::thread::id launcher_;               ///< of the latest work
    std::vector<std::uint64_t> calls_with_;  ///< launched so far, by peer
    std::uint64_t launched_ = 0;
    std::uint64_t finished_ = 0;
    std::atomic<bool> aborted_ = false;
};

}  // namespace fake_gpu
