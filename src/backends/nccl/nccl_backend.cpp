#include "backends/nccl/nccl_backend.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <cstring>
#include <thread>
#include <utility>

#include "backends/nccl/nccl_operation.hpp"

namespace rollcall {
namespace {

class NcclBackend final : public Backend {
public:
    NcclBackend(Job& job, const NcclSetup& setup) : job_(job), ranks_(setup.ranks) {
        for (const Rank& rank : setup.own_ranks) members_.push_back({std::make_unique<Device>(rank.device, rank.rank)});
        if (setup.shares_gpu) {
            // NCCL refuses two ranks on one GPU of one host, so each process poses as a host of its own.
            const Rank& first = setup.own_ranks.front();
            setenv("NCCL_HOSTID", fmt::format("{}-process-{}", first.host, first.process).c_str(), 0);
        }
    }

    void connect() override {
        ncclUniqueId id{};
        if (job_.is_lead()) nccl_.check(nccl_.get_unique_id(&id), "ncclGetUniqueId");
        std::memcpy(id.internal, job_.broadcast({id.internal, sizeof id.internal}).data(), sizeof id.internal);

        ncclConfig_t config = NcclLibrary::config();
        nccl_.check(nccl_.group_start(), "ncclGroupStart", sole_rank(members_));
        for (auto& [device, comm] : members_) {
            device->make_current();
            nccl_.check(nccl_.comm_init_rank_config(&comm, ranks_, id, device->rank(), &config),
                        "ncclCommInitRankConfig", device->rank());
        }
        nccl_.check(nccl_.group_end(), "creating the NCCL communicator", sole_rank(members_));
        if (!job_.uses_mpi()) prepare_alignment();
    }

    void disconnect() override {
        wait();
        job_.barrier();  // a peer may still be receiving from us
        for (auto& [device, comm] : members_) {
            nccl_.check(nccl_.comm_destroy(std::exchange(comm, nullptr)), "ncclCommDestroy", device->rank());
        }
    }

    Memory memory(int local) override {
        const auto [free, total] = device(local).memory_bytes();
        return {free, total};
    }

    Buffers allocate(int local, const BufferBytes& bytes) override {
        return {device(local).allocate(bytes[0]), device(local).allocate(bytes[1])};
    }

    void fill(int local, const kernels::Pattern& pattern, const kernels::Region& region, kernels::Ink ink) override {
        device(local).fill(pattern, region, ink);
    }

    void verify(int local, const kernels::Pattern& pattern, const kernels::Region& region,
                std::uint64_t first_index) override {
        device(local).verify(pattern, region, first_index);
    }

    kernels::Tally take_tally(int local) override {
        device(local).fetch_and_clear_tally();
        wait();
        return device(local).tally();
    }

    std::uint64_t read(int local, const std::byte* element, std::uint64_t bytes) override {
        device(local).fetch_element(element, bytes);
        wait();
        return device(local).element();
    }

    std::unique_ptr<Operation> prepare(const Call& call) override {
        return prepare_nccl_operation(nccl_, members_, call);
    }

    bool queues_work() const override { return true; }

    // Polls, because a collective that has failed never completes.
    void wait() override {
        for (const Member& member : members_) {
            while (!member.device->is_idle()) {
                check_communicators();
                job_.poll();
                std::this_thread::yield();
            }
        }
        check_communicators();
    }

    std::vector<double> time_us(const std::function<void()>& work) override {
        if (alignment_) alignment_->enqueue(alignment_buffers_);
        for (const Member& member : members_) member.device->start_clock();
        work();
        for (const Member& member : members_) member.device->stop_clock();
        wait();
        std::vector<double> times;
        times.reserve(members_.size());
        for (const Member& member : members_) times.push_back(member.device->elapsed_us());
        return times;
    }

private:
    Device& device(int local) { return *members_[local].device; }

    /// A barrier over TCP lets processes go too far apart for small sizes, so the clocks start behind a tiny allreduce.
    void prepare_alignment() {
        alignment_ = prepare({&collective_named("allreduce"), ranks_, DataType::uint8, ReduceOp::max, -1, 1, true});
        for (int local = 0; local < std::ssize(members_); ++local)
            alignment_buffers_.push_back(allocate(local, {0, 1}));
        alignment_->enqueue(alignment_buffers_);  // its connections are made at first use
        wait();
    }

    void check_communicators() const {
        for (const Member& member : members_) {
            if (member.comm == nullptr) continue;
            const int rank = member.device->rank();
            ncclResult_t state = ncclSuccess;
            nccl_.check(nccl_.comm_get_async_error(member.comm, &state), "ncclCommGetAsyncError", rank);
            nccl_.check(state, "a running collective", rank);
        }
    }

    Job& job_;
    int ranks_;
    NcclLibrary nccl_;
    std::vector<Member> members_;
    std::unique_ptr<Operation> alignment_;
    std::vector<Buffers> alignment_buffers_;
};

}  // namespace

std::unique_ptr<Backend> make_nccl_backend(Job& job, const NcclSetup& setup) {
    return std::make_unique<NcclBackend>(job, setup);
}

}  // namespace rollcall
