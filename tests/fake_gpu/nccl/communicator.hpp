#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "cuda/capacity.hpp"
#include "cuda/stream.hpp"
#include "nccl/bootstrap.hpp"
#include "nccl/chooser.hpp"
#include "nccl/errors.hpp"
#include "nccl/fault.hpp"
#include "nccl/mesh.hpp"
#include "nccl/profiler.hpp"
#include "nccl/siblings.hpp"
#include "nccl/transport_logger.hpp"

namespace fake_gpu {

struct PreMulSum {
    static constexpr const char* kind = "reduction op";

    Type type;
    Scalar scalar;
};

/// Where a communicator is created.
struct CreationSite {
    int device;
    int ordinal;  ///< of the process's communicators on that device, from 0
    unsigned thread;

    /// For the calling thread's next one.
    static CreationSite next(int device);
};

/// One rank's end of a communicator.
class Communicator : public std::enable_shared_from_this<Communicator> {
public:
    static constexpr const char* kind = "communicator";
    static constexpr ncclResult_t unknown_handle = ncclInvalidArgument;

    Communicator(const RendezvousId& rendezvous, int rank, int ranks, const CreationSite& site);

    /// Blocks until all ranks have done the same.
    void connect();
    bool supports_windows() const;
    bool has_symmetric_kernel(const Signature& call) const;
    void require_connected() const;

    int rank() const { return rank_; }
    int ranks() const { return ranks_; }
    int device() const { return device_; }
    ncclResult_t async_error() const { return async_error_; }

    bool is_sibling_of(const Communicator& other) const;
    History& history() { return history_; }

    ncclRedOp_t create_op(const PreMulSum& op);
    const PreMulSum& find_op(ncclRedOp_t handle) const;
    void destroy_op(ncclRedOp_t handle);

    /// In the program's call, inside `group_depth` groups.
    QueuedCall plan(const Call& call, int group_depth);
    /// When the group ends: first for all its communicators, and then just before this one's launch or capture.
    void choose(std::span<QueuedCall> queued_calls);
    void tell_profiler(std::span<QueuedCall> queued_calls);
    /// Puts one group's jobs on the stream: its collectives in order, then all its sends and receives at once.
    void launch(Stream& stream, std::vector<QueuedCall> queued_calls);
    void replay(Stream& stream, std::vector<QueuedCall> queued_calls);

    /// Blocks until the launched work is done, and all ranks have come with a window of the same size.
    void agree_on_window(std::size_t bytes);

    /// Blocks until the launched work is done, and all ranks have come. Gives their `own`, end to end.
    std::vector<std::byte> share(std::span<const std::byte> own);

    /// Both return when the streams have no more of this communicator's work. Only abort frees one that is stuck.
    void destroy();
    void abort();

private:
    void take_links(std::vector<Endpoint> endpoints);
    /// Applies FAKE_NCCL_FAULT, except that a captured call can only fail at once: other harms await its replays.
    void aim_fault(QueuedCall& queued);
    void run(const Busy& busy, std::uint64_t turn, std::vector<QueuedCall>& queued_calls);
    void run_step(const Busy& busy, std::span<QueuedCall> queued_calls);
    void wait_for_launched_work();
    void stall_until_aborted();

    RendezvousId meeting_;
    int rank_;
    int ranks_;
    int device_;
    std::uint64_t host_;
    std::uint64_t gpu_;
    std::chrono::microseconds delay_;
    bool virtual_clock_;
    double overlap_percent_;
    Network network_;
    std::optional<Links> links_;
    std::optional<CostModel> cost_model_;
    std::optional<Profiler> profiler_;
    std::optional<Chooser> chooser_;
    Fault::Target victim_;
    Fault fault_;
    TransportLogger transport_logger_;
    History history_;
    bool was_called_ = false;
    std::size_t memory_bytes_;
    std::optional<MemoryReservation> memory_from_creation_;
    std::optional<MemoryReservation> memory_from_first_call_;
    std::optional<Mesh> mesh_;
    std::map<int, PreMulSum> ops_;
    std::atomic<ncclResult_t> async_error_ = ncclSuccess;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::uint64_t launched_ = 0;
    std::uint64_t finished_ = 0;
    std::atomic<bool> aborted_ = false;
};

}  // namespace fake_gpu
