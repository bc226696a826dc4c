#include "nccl/communicator.hpp"

#include <unistd.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "common/handles.hpp"
#include "common/machine.hpp"
#include "common/settings.hpp"
#include "cuda/clock.hpp"
#include "cuda/device.hpp"
#include "nccl/debug_log.hpp"
#include "nccl/transfer.hpp"

namespace fake_gpu {
namespace {

[[noreturn]] void hang() {
    while (true) pause();
}

NcclFailure injected_failure() {
    return {ncclSystemError, "a failure injected by FAKE_NCCL_FAULT", Cause::environment};
}

/// NCCL gives ncclRemoteError for a failed completion of any status.
NcclFailure async_failure(const Fault& fault) {
    const std::string warning = fault.completion_warning();
    return warning.empty() ? injected_failure() : NcclFailure(ncclRemoteError, warning, Cause::environment);
}

std::uint64_t identity_on_host(const std::string& part) {
    const std::string host(setting("NCCL_HOSTID").value_or(host_name()));
    return std::hash<std::string>{}(host + part);
}

/// Before 2.30, NCCL takes the MIG instances of one GPU for the same GPU.
std::string identity_of_gpu(int device) {
    return nccl_version() >= 23000 ? uuid_text(device) : std::to_string(physical_index(device));
}

}  // namespace

CreationSite CreationSite::next(int device) {
    struct CreationCounts {
        std::mutex mutex;
        std::map<int, int> by_device;
    };
    auto& counts = never_destroyed<CreationCounts>();
    const std::scoped_lock lock(counts.mutex);
    return {device, counts.by_device[device]++, thread_number()};
}

Communicator::Communicator(const RendezvousId& rendezvous, int rank, int ranks, const CreationSite& site)
    : meeting_(rendezvous),
      rank_(rank),
      ranks_(ranks),
      device_(site.device),
      host_(identity_on_host("")),
      gpu_(identity_on_host(identity_of_gpu(device_))),
      delay_(gpu_setting("FAKE_NCCL_DELAY_US", physical_index(device_))),
      virtual_clock_(virtual_clock()),
      overlap_percent_(overlap_percent()),
      network_(network_of(physical_index(device_))),
      victim_{rank, physical_index(device_), site.ordinal, std::nullopt},
      fault_(Fault::of(victim_)),
      transport_logger_(rank, ranks, device_, network_),
      memory_bytes_(gpu_setting("FAKE_NCCL_MEMORY", physical_index(device_))),
      memory_from_creation_(std::in_place, device_, memory_bytes_) {
    history_.creator = site.thread;
    history_.launched.by_peer.resize(ranks);
    history_.captured.by_peer.resize(ranks);
    if (fault_.does(FaultKind::init_error)) throw injected_failure();
}

void Communicator::connect() {
    set_thread_device(device_);
    if (fault_.does(FaultKind::init_hang)) hang();
    const int physical = physical_index(device_);
    if (victim_.ordinal == 0)
        std::this_thread::sleep_for(std::chrono::milliseconds(gpu_setting("FAKE_NCCL_FIRST_INIT_MS", physical)));
    Peers peers = join_meeting(meeting_, rank_, ranks_, endpoint_of(host_, physical, network_.gb_per_s), gpu_);
    mesh_.emplace(rank_, std::move(peers.links));
    take_links(std::move(peers.endpoints));
    const CommunicatorFacts facts{meeting_.token, rank_, ranks_, links_->nodes(), device_};
    profiler_.emplace(facts, victim_.uses_network);
    chooser_.emplace(facts, *links_, cost_model_.emplace(*links_));
    if (fault_.does(FaultKind::init_twice)) TransportLogger(rank_, ranks_, device_, network_).created(*links_);
    transport_logger_.created(*links_);
    if (transport_logger_.is_connected()) memory_from_first_call_.emplace(device_, memory_bytes_);
}

void Communicator::take_links(std::vector<Endpoint> endpoints) {
    const Links& links = links_.emplace(rank_, std::move(endpoints));
    if (links.has_mnnvl() && !has_imex_channel()) {
        throw NcclFailure(
            ncclSystemError,
            fmt::format("MNNVL (cliqueSize {}) is available but not working on this system. Check the IMEX "
                        "channel configuration (/dev/nvidia-caps-imex-channels).",
                        links.local_ranks()),
            Cause::environment);
    }
    victim_.uses_nvlink = links.uses(Path::nvlink);
    victim_.uses_network = links.uses(Path::network);
    victim_.spans_hosts = victim_.uses_nvlink || victim_.uses_network;
    if (victim_.uses_network) victim_.nics = network_.nics;
    fault_ = Fault::of(victim_);
    if (fault_.does(FaultKind::init_error)) throw injected_failure();
}

void Communicator::require_connected() const {
    require(mesh_.has_value(), ncclInvalidUsage, "the communicator is used before the group that creates it has ended");
}

bool Communicator::is_sibling_of(const Communicator& other) const {
    return &other != this && other.meeting_.token == meeting_.token && other.ranks_ == ranks_;
}

ncclRedOp_t Communicator::create_op(const PreMulSum& op) {
    // Unique in the process, so that an op used with another communicator is noticed.
    static std::atomic<int> next_handle = ncclNumOps;
    const int handle = next_handle++;
    ops_.emplace(handle, op);
    count_handles(PreMulSum::kind, 1);
    return static_cast<ncclRedOp_t>(handle);
}

const PreMulSum& Communicator::find_op(ncclRedOp_t handle) const {
    require(ops_.contains(handle), ncclInvalidArgument, "op {} is no live op of this communicator",
            static_cast<int>(handle));
    return ops_.at(handle);
}

void Communicator::destroy_op(ncclRedOp_t handle) {
    find_op(handle);
    ops_.erase(handle);
    count_handles(PreMulSum::kind, -1);
}

QueuedCall Communicator::plan(const Call& call, int group_depth) {
    require_connected();
    // NCCL connects on the host, before it launches the first kernel (groupLaunch in its group.cc).
    if (!std::exchange(was_called_, true))
        std::this_thread::sleep_for(
            std::chrono::milliseconds(gpu_setting("FAKE_NCCL_FIRST_CALL_MS", physical_index(device_))));
    transport_logger_.called(call.signature);
    if (!memory_from_first_call_) memory_from_first_call_.emplace(device_, memory_bytes_);
    QueuedCall queued{call};
    if (!fault_.needs_choice()) aim_fault(queued);
    profiler_->called(queued.call, group_depth);
    return queued;
}

void Communicator::aim_fault(QueuedCall& queued) {
    if (queued.call.origin.is_captured && !fault_.does(FaultKind::error)) return;
    queued.injection = fault_.aim(queued.call);
    if (queued.injection.does(FaultKind::error)) throw injected_failure();
}

void Communicator::choose(std::span<QueuedCall> queued_calls) {
    chooser_->choose(queued_calls);
    if (!fault_.needs_choice()) return;
    for (auto& queued : queued_calls) aim_fault(queued);
}

void Communicator::tell_profiler(std::span<QueuedCall> queued_calls) {
    profiler_->launched(queued_calls, used_by_a_graph(*this));
}

void Communicator::launch(Stream& stream, std::vector<QueuedCall> queued_calls) {
    note_launch(*this, queued_calls);
    const std::scoped_lock lock(mutex_);
    stream.enqueue(Work::nccl, [self = shared_from_this(), turn = launched_++, queued_calls = std::move(queued_calls)](
                                   const Busy& busy) mutable { self->run(busy, turn, queued_calls); });
}

void Communicator::replay(Stream& stream, std::vector<QueuedCall> queued_calls) {
    if (!fault_.does(FaultKind::error)) {
        for (auto& queued : queued_calls) queued.injection = fault_.aim(queued.call);
    }
    launch(stream, std::move(queued_calls));
}

bool Communicator::supports_windows() const {
    const bool is_too_wide = victim_.spans_hosts.value_or(false) && nccl_version() < 22807;
    return !is_too_wide && setting("NCCL_WIN_ENABLE") != "0" && number_setting("FAKE_NCCL_NO_WINDOWS", 0) == 0;
}

bool Communicator::has_symmetric_kernel(const Signature& call) const {
    const bool reduces = call.kind == Kind::allreduce || call.kind == Kind::reducescatter;
    const bool is_float_sum = call.op == Op::sum && call.type >= Type::half && call.type != Type::float64;
    return (call.kind == Kind::allgather || (reduces && is_float_sum)) && !victim_.uses_network && supports_windows();
}

void Communicator::agree_on_window(std::size_t bytes) {
    wait_for_launched_work();
    try {
        run_barrier(*mesh_, {.kind = Kind::window, .count = bytes});
    } catch (const NcclFailure&) {
        mesh_->shut_down();  // the ranks that wait for this one fail in turn
        throw;
    }
}

std::vector<std::byte> Communicator::share(std::span<const std::byte> own) {
    require_connected();
    wait_for_launched_work();
    std::vector<std::byte> input(own.begin(), own.end());
    std::vector<std::byte> all(own.size() * ranks_);
    run_collective(*mesh_,
                   {.signature = {.kind = Kind::allgather, .count = own.size()}, .input = input, .output = all});
    return all;
}

void Communicator::run(const Busy& busy, std::uint64_t turn, std::vector<QueuedCall>& queued_calls) {
    set_thread_device(device_);
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return finished_ == turn; });  // earlier work may be on another stream
    lock.unlock();

    profiler_->reached(queued_calls);
    const auto is_collective = [](const QueuedCall& queued) { return !queued.call.signature.point_to_point(); };
    const std::span<QueuedCall> pairwise(std::stable_partition(queued_calls.begin(), queued_calls.end(), is_collective),
                                         queued_calls.end());
    try {
        for (auto& queued : std::span(queued_calls).first(queued_calls.size() - pairwise.size()))
            run_step(busy, {&queued, 1});
        if (!pairwise.empty()) run_step(busy, pairwise);
    } catch (const NcclFailure& failure) {
        async_error_ = report("on the stream", failure);
        mesh_->shut_down();  // the ranks that wait for this one fail in turn
        stall_until_aborted();
    }

    lock.lock();
    ++finished_;
    changed_.notify_all();
}

void Communicator::run_step(const Busy& busy, std::span<QueuedCall> queued_calls) {
    if (aborted_) return;
    const auto start = std::chrono::steady_clock::now();
    std::chrono::microseconds added{0};
    std::vector<Call> calls;
    for (auto& [call, injection] : queued_calls) {
        if (injection.does(FaultKind::async)) async_error_ = report("on the stream", async_failure(fault_));
        if (injection.does(FaultKind::async) || injection.does(FaultKind::hang)) return stall_until_aborted();
        fault_.before(injection);
        added += fault_.added_time(injection);
        calls.push_back(call);
    }
    if (calls.front().signature.point_to_point()) {
        run_point_to_point(*mesh_, calls);
    } else {
        run_collective(*mesh_, calls.front());
    }
    for (const auto& queued : queued_calls) fault_.after(queued.injection);
    const double percent = busy.has_overlapped() ? overlap_percent_ : 0;
    const Duration transfer = virtual_clock_ || cost_model_->is_on() ? cost_model_->next_duration(calls) : Duration(0);
    if (virtual_clock_) {
        clock_of_this_stream().modelled += slowed(delay_ + transfer, percent) + added;
    } else {
        ++clock_of_this_stream().unmodelled_calls;
        const auto earliest_end =
            start + std::chrono::ceil<std::chrono::nanoseconds>(slowed(delay_ + transfer, percent));
        std::this_thread::sleep_until(std::max(earliest_end, std::chrono::steady_clock::now()) + added);
    }
}

void Communicator::stall_until_aborted() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return aborted_.load(); });
}

void Communicator::wait_for_launched_work() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return finished_ == launched_; });
}

void Communicator::destroy() {
    if (fault_.does(FaultKind::destroy_hang)) hang();
    wait_for_launched_work();
    chooser_.reset();
    profiler_.reset();
    transport_logger_.destroyed();
    memory_from_creation_.reset();
    memory_from_first_call_.reset();
}

void Communicator::abort() {
    {
        const std::scoped_lock lock(mutex_);
        aborted_ = true;
        changed_.notify_all();
    }
    if (mesh_) mesh_->shut_down();
    count_handles(PreMulSum::kind, -static_cast<int>(ops_.size()));
    destroy();
}

}  // namespace fake_gpu
