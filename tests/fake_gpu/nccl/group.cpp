#include "nccl/group.hpp"

#include <algorithm>
#include <future>

#include "common/handles.hpp"
#include "cuda/memory.hpp"

namespace fake_gpu {
namespace {

thread_local Group thread_group;

void require_sound_pairs(int rank, const std::vector<Job>& jobs) {
    std::vector<std::pair<Type, std::uint64_t>> sent_to_self;
    std::vector<std::pair<Type, std::uint64_t>> received_from_self;
    for (const auto& job : jobs) {
        const Call& call = job.call;
        if (!call.signature.point_to_point()) continue;
        if (call.peer == rank) {
            auto& side = call.signature.kind == Kind::send ? sent_to_self : received_from_self;
            side.emplace_back(call.signature.type, call.signature.count);
        }
        for (const auto& other : jobs) {
            const bool stays_put =
                call.peer == rank && other.call.peer == rank && call.output.data() == other.call.input.data();
            require(stays_put || !overlap(call.output, other.call.input), ncclInvalidArgument,
                    "rank {} receives into a buffer that overlaps one it sends in the same group", rank);
        }
    }
    require(sent_to_self == received_from_self, ncclInvalidUsage,
            "mismatched calls: what rank {} sends to itself and receives from itself must pair up in one group", rank);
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

void Group::add(const std::shared_ptr<Communicator>& communicator, const std::shared_ptr<Stream>& stream, Job job) {
    auto batch = std::ranges::find(batches_, communicator, &Batch::communicator);
    if (batch == batches_.end()) batch = batches_.insert(batch, {communicator, stream});
    require(batch->stream == stream, ncclInvalidUsage, "rank {} uses two streams in one group", communicator->rank());
    batch->jobs.push_back(std::move(job));
}

void Group::start() { ++thread_group.depth_; }

bool Group::open() { return thread_group.depth_ > 0; }

ncclResult_t Group::end(const char* function) {
    if (!open()) return report(function, {ncclInvalidUsage, "no group is open"});
    if (--thread_group.depth_ > 0) return ncclSuccess;

    Group group = std::exchange(thread_group, {});
    const auto result = group.error_ != ncclSuccess ? group.error_ : group.connect(function);
    if (result == ncclSuccess) return nccl_call(function, [&] { group.launch(); });
    for (const auto& creation : group.creations_) {
        handles<Communicator>().take(creation.communicator.get());
        *creation.handle = nullptr;
    }
    return result;
}

ncclResult_t Group::connect(const char* function) const {
    std::vector<std::future<ncclResult_t>> attempts;
    attempts.reserve(creations_.size());
    for (const auto& creation : creations_) {
        const auto attempt = [=] { return nccl_call(function, [&] { creation.communicator->connect(); }); };
        attempts.push_back(std::async(std::launch::async, attempt));
    }
    ncclResult_t result = ncclSuccess;
    for (auto& attempt : attempts) {
        if (const auto outcome = attempt.get(); result == ncclSuccess) result = outcome;
    }
    return result;
}

void Group::launch() {
    for (const auto& batch : batches_) require_sound_pairs(batch.communicator->rank(), batch.jobs);
    require_no_sibling_waits();
    for (auto& batch : batches_) batch.communicator->launch(*batch.stream, std::move(batch.jobs));
}

/// With NCCL, the earlier group might never have returned.
void Group::require_no_sibling_waits() const {
    if (batches_.empty()) return;
    for (const auto& sibling : handles<Communicator>().all()) {
        for (const auto& [communicator, stream, jobs] : batches_) {
            const auto involves_sibling = [&](const Job& job) { return job.call.involves(sibling->rank()); };
            require(!sibling->waits_for(*communicator) || std::ranges::none_of(jobs, involves_sibling),
                    ncclInvalidUsage,
                    "missing group: one thread drives ranks {} and {}, so their calls must share a group",
                    sibling->rank(), communicator->rank());
        }
    }
}

}  // namespace fake_gpu
