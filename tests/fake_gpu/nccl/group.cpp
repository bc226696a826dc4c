#include "nccl/group.hpp"

#include <algorithm>
#include <future>
#include <set>

#include "common/handles.hpp"
#include "common/settings.hpp"
#include "cuda/memory.hpp"
#include "nccl/replay.hpp"

namespace fake_gpu {
namespace {

thread_local Group thread_group;

void require_sound_pairs(int rank, const std::vector<QueuedCall>& queued_calls) {
    std::vector<std::pair<Type, std::uint64_t>> sent_to_self;
    std::vector<std::pair<Type, std::uint64_t>> received_from_self;
    for (const auto& queued : queued_calls) {
        const Call& call = queued.call;
        if (!call.signature.point_to_point()) continue;
        if (call.peer == rank) {
            auto& side = call.signature.kind == Kind::send ? sent_to_self : received_from_self;
            side.emplace_back(call.signature.type, call.signature.count);
        }
        for (const auto& other : queued_calls) {
            const bool stays_put =
                call.peer == rank && other.call.peer == rank && call.output.data() == other.call.input.data();
            require(stays_put || !overlap(call.output, other.call.input), ncclInvalidArgument,
                    "rank {} receives into a buffer that overlaps one it sends in the same group", rank);
        }
    }
    require(sent_to_self == received_from_self, ncclInvalidUsage,
            "mismatched calls: what rank {} sends to itself and receives from itself must pair up in one group", rank);
}

void require_no_missing_group(std::optional<int> sibling, const Communicator& communicator) {
    require(!sibling, ncclInvalidUsage,
            "missing group: one thread drives ranks {} and {}, so their calls must share a group", sibling.value_or(-1),
            communicator.rank());
}

/// For tasks that wait for each other. Gives the first error.
ncclResult_t run_side_by_side(const char* function, const std::vector<std::function<void()>>& tasks) {
    std::vector<std::future<ncclResult_t>> attempts;
    attempts.reserve(tasks.size());
    for (const auto& task : tasks) {
        attempts.push_back(std::async(std::launch::async, [&] { return nccl_call(function, task); }));
    }
    ncclResult_t result = ncclSuccess;
    for (auto& attempt : attempts) {
        if (const auto outcome = attempt.get(); result == ncclSuccess) result = outcome;
    }
    return result;
}

}  // namespace

ncclResult_t Group::within(const char* function, const std::function<void(Group&)>& body) {
    start();
    const auto result = nccl_call(function, [&] { body(thread_group); });
    if (thread_group.error_ == ncclSuccess) thread_group.error_ = result;
    const auto at_end = end(function);
    return result != ncclSuccess ? result : at_end;
}

void Group::add(const std::shared_ptr<Communicator>& unconnected, ncclComm_t* handle) {
    *handle = reinterpret_cast<ncclComm_t>(unconnected.get());
    handles<Communicator>().add(*handle, unconnected);
    creations_.push_back({unconnected, handle});
}

void Group::add(const std::shared_ptr<Communicator>& communicator, const std::shared_ptr<Stream>& stream,
                QueuedCall queued) {
    require(batches_.empty() || !batches_.front().stream->recording() == !stream->recording(), ncclInvalidUsage,
            "one group mixes streams that are capturing with streams that are not");
    auto batch = std::ranges::find(batches_, communicator, &Batch::communicator);
    if (batch == batches_.end()) batch = batches_.insert(batch, {communicator, stream});
    require(batch->stream == stream, ncclInvalidUsage, "rank {} uses two streams in one group", communicator->rank());
    batch->queued_calls.push_back(std::move(queued));
}

void Group::add(const std::shared_ptr<Communicator>& communicator, const std::shared_ptr<Registration>& window,
                ncclWindow_t* handle) {
    windows_.push_back({communicator, window, handle});
}

void Group::add(const Split& split) {
    require(std::ranges::count(splits_, split.parent, &Split::parent) == 0, ncclInvalidUsage,
            "rank {} splits one communicator twice in a group", split.parent->rank());
    splits_.push_back(split);
}

void Group::start() {
    ++thread_group.depth_;
    set_nccl_group_open(true);
}

bool Group::open() { return thread_group.depth_ > 0; }

ncclResult_t Group::end(const char* function) {
    if (!open()) return report(function, {ncclInvalidUsage, "no group is open"});
    if (--thread_group.depth_ > 0) return ncclSuccess;

    Group group = std::exchange(thread_group, {});
    set_nccl_group_open(false);
    Profiler::group_is_ending();
    auto result = group.error_ != ncclSuccess ? group.error_ : group.connect(function);
    if (result == ncclSuccess) result = group.register_windows(function);
    const bool launches = result == ncclSuccess;
    if (launches) result = nccl_call(function, [&] { group.launch(); });
    Profiler::group_has_ended();
    if (launches) return result;
    for (const auto& creation : group.creations_) {
        handles<Communicator>().take(creation.communicator.get());
        *creation.handle = nullptr;
    }
    return result;
}

ncclResult_t Group::connect(const char* function) const {
    std::vector<std::function<void()>> tasks;
    tasks.reserve(creations_.size() + splits_.size());
    for (const auto& creation : creations_) tasks.emplace_back([&] { creation.communicator->connect(); });
    for (const Split& split : splits_) {
        tasks.emplace_back([&] {
            const auto child = carry_out(split);
            *split.handle = reinterpret_cast<ncclComm_t>(child.get());
            if (child) handles<Communicator>().add(*split.handle, child);
        });
    }
    return run_side_by_side(function, tasks);
}

ncclResult_t Group::register_windows(const char* function) const {
    if (const auto result = nccl_call(function, [&] { require_siblings_at_windows(); }); result != ncclSuccess) {
        for (const auto& window : windows_) note_windows(*window.communicator, -1);
        return result;
    }

    std::vector<std::function<void()>> tasks;
    std::set<Communicator*> served;
    for (const auto& first : windows_) {
        if (!served.insert(first.communicator.get()).second) continue;
        tasks.emplace_back([&] {
            for (const auto& window : windows_) {
                if (window.communicator != first.communicator) continue;
                window.communicator->agree_on_window(window.registration->range.bytes);
            }
        });
    }
    const auto result = run_side_by_side(function, tasks);
    if (result != ncclSuccess) return result;
    for (const auto& window : windows_) {
        const bool is_symmetric = window.communicator->supports_windows();
        if (!is_symmetric && nccl_version() >= 22900) continue;
        if (is_symmetric && nccl_version() >= 22800)
            window.registration->resident.emplace(window.registration.get(), window.communicator->device());
        *window.handle = reinterpret_cast<ncclWindow_t>(window.registration.get());
        handles<Registration>().add(*window.handle, window.registration);
    }
    return ncclSuccess;
}

void Group::require_siblings_at_windows() const {
    for (const auto& window : windows_) note_windows(*window.communicator, 1);
    for (const auto& window : windows_) {
        require_no_missing_group(sibling_without_window(*window.communicator), *window.communicator);
    }
}

void Group::launch() {
    for (const auto& [communicator, stream, queued_calls] : batches_) {
        require_sound_pairs(communicator->rank(), queued_calls);
        // With NCCL, the sibling's group might never have returned.
        require_no_missing_group(waiting_sibling(*communicator, queued_calls, stream->recording() != nullptr),
                                 *communicator);
    }
    for (auto& batch : batches_) batch.communicator->choose(batch.queued_calls);
    for (auto& [communicator, stream, queued_calls] : batches_) {
        communicator->tell_profiler(queued_calls);
        if (const auto recording = stream->recording()) {
            capture_jobs(recording, communicator, queued_calls);
        } else {
            communicator->launch(*stream, std::move(queued_calls));
        }
    }
}

}  // namespace fake_gpu
